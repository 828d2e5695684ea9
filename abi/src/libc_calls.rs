//! The C library functions whose calls are checked, and what each does with its arguments.
//!
//! The plugin leaves such a call as it is, and has the runtime apply the function's rules before and
//! after it. It names the function by its position in [`FUNCTIONS`], so rows are only ever appended.

use crate::symbols::Direction::{self, Read, Write};
use Rule::*;

/// The position of an argument, not counting those that only the `__*_chk` twin has.
pub type Argument = u8;

/// Counts and limits are in characters, which are wide if the function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Touches `(pointer, length)` in full. The plugin checks this one inline.
    Bytes(Direction, Argument, Argument),
    /// Argument 0 may not overlap argument 1 over the length in argument 2. Also inline.
    Disjoint,
    /// Touches `(pointer, count)` items, of the size in a third argument or else characters.
    Items(Direction, Argument, Argument, Option<Argument>),
    /// Reads a string, or at most a limit.
    Text(Argument, Option<Argument>),
    /// Has the kernel read a string. Programs also use this to probe an address.
    Path(Argument),
    /// Hands `(pointer, length)` in arguments 1 and 2 to the buffer of the `std::ostream` in argument 0.
    Insert,
    /// Reads argument 0 to one past its number, whose base is in another argument or else ten.
    Number(Option<Argument>),
    /// Reads arguments 0 and 1 up to their first difference, or at most a limit.
    Compare {
        limit: Option<Argument>,
        folds_case: bool,
    },
    /// Copies the string in argument 1 to argument 0. With a limit, pads to it.
    Copy(Option<Argument>),
    /// Appends the string in argument 1, or at most a limit, to argument 0.
    Append(Option<Argument>),
    /// Reads argument 0 up to the match that it returns; failing that, the string or the limit.
    Search(Option<Argument>),
    /// The same where the match is as long as the string in argument 1.
    SearchText,
    /// Reads argument 0 to one past the length that it returns, or at most a limit.
    Measure(Option<Argument>),
    /// `memccpy`.
    CopyUntil,
    /// Fills `(pointer, capacity)` with as many items as it returns.
    Fill(Argument, Argument, Option<Argument>),
    /// Fills arguments 1 and 2 as `recv` does, under the flags in argument 3.
    Receive,
    /// Reads as many bytes of argument 1 as it returns. Programs also use this to probe an address.
    Drain,
    /// Touches this many bytes at a pointer.
    Fixed(Direction, Argument, u8),
    /// `poll`'s array.
    Descriptors,
    /// `getline`: stores the length that it returns, and a terminator, where argument 0 points.
    GrownLine,
    /// Leaves a string in `(pointer, capacity)`, unless it returns null.
    Line(Argument, Option<Argument>),
    /// Writes the length that it returns, and a terminator, to argument 0; at most a limit.
    Output(Option<Argument>),
    /// Reads a `printf` format. Its values follow, or are in the `va_list` that follows.
    Print(Argument),
    /// The same for `scanf`.
    Scan(Argument),
    /// Arguments 1 and 2 are an `iovec` array, of which it uses as many bytes as it returns.
    Vectors(Direction),
    /// The same for the `msghdr` in argument 1.
    Message(Direction),
    /// `recvfrom`'s sender address.
    Sender,
    Map,
    Unmap,
    Remap,
    MoveBreak,
    SetBreak,
    /// Returns a block, whose site should be the call and not the inside of the C library.
    Allocates,
    /// Replaces the process, which a scan must not be stopping meanwhile.
    Execute,
    /// Loads libraries, among which may be a garbage collector.
    LoadLibrary,
    /// Starts a child under the flags in argument 2, which may have it share memory and thread-locals.
    StartChild,
    /// Ends the process without its exit handlers, and so without their leak check.
    Exit,
}

pub struct Function {
    pub name: &'static str,
    /// The result, `=`, and a letter for each parameter: `p`ointer, `i`nt, `l`ong, `v`oid, and `.`
    /// for the rest. Only the twin has `F`, its flag, and `S`, the object size that the compiler knew.
    pub signature: &'static str,
    pub is_wide: bool,
    pub rules: &'static [Rule],
}

const fn narrow(name: &'static str, signature: &'static str, rules: &'static [Rule]) -> Function {
    Function { name, signature, is_wide: false, rules }
}

const fn wide(name: &'static str, signature: &'static str, rules: &'static [Rule]) -> Function {
    Function { name, signature, is_wide: true, rules }
}

const fn compare(limit: Option<Argument>, folds_case: bool) -> Rule {
    Compare { limit, folds_case }
}

const TEXT_0: Rule = Text(0, None);
const TEXT_1: Rule = Text(1, None);
const WIDE_COPY: &[Rule] = &[Items(Read, 1, 2, None), Items(Write, 0, 2, None)];

#[rustfmt::skip]
pub static FUNCTIONS: &[Function] = &[
    narrow("memcpy", "p=pplS", &[Bytes(Read, 1, 2), Bytes(Write, 0, 2), Disjoint]),
    narrow("mempcpy", "p=pplS", &[Bytes(Read, 1, 2), Bytes(Write, 0, 2), Disjoint]),
    narrow("memmove", "p=pplS", &[Bytes(Read, 1, 2), Bytes(Write, 0, 2)]),
    narrow("memset", "p=pilS", &[Bytes(Write, 0, 2)]),
    narrow("memcmp", "i=ppl", &[Bytes(Read, 0, 2), Bytes(Read, 1, 2)]),
    narrow("bcmp", "i=ppl", &[Bytes(Read, 0, 2), Bytes(Read, 1, 2)]),
    narrow("bcopy", "v=ppl", &[Bytes(Read, 0, 2), Bytes(Write, 1, 2)]),
    narrow("bzero", "v=pl", &[Bytes(Write, 0, 1)]),
    narrow("explicit_bzero", "v=plS", &[Bytes(Write, 0, 1)]),
    narrow("memchr", "p=pil", &[Search(Some(2))]),
    narrow("rawmemchr", "p=pi", &[Search(None)]),
    narrow("memrchr", "p=pil", &[Bytes(Read, 0, 2)]),
    narrow("memmem", "p=plpl", &[Bytes(Read, 0, 1), Bytes(Read, 2, 3)]),
    narrow("memccpy", "p=ppil", &[CopyUntil]),

    narrow("strlen", "l=p", &[Measure(None)]),
    narrow("strnlen", "l=pl", &[Measure(Some(1))]),
    narrow("strcpy", "p=ppS", &[Copy(None)]),
    narrow("stpcpy", "p=ppS", &[Copy(None)]),
    narrow("strncpy", "p=pplS", &[Copy(Some(2))]),
    narrow("stpncpy", "p=pplS", &[Copy(Some(2))]),
    narrow("strcat", "p=ppS", &[Append(None)]),
    narrow("strncat", "p=pplS", &[Append(Some(2))]),
    narrow("strlcpy", "l=pplS", &[TEXT_1, Output(Some(2))]),
    narrow("strlcat", "l=pplS", &[TEXT_1, Output(Some(2))]),
    narrow("strxfrm", "l=ppl", &[TEXT_1, Output(Some(2))]),
    narrow("strftime", "l=plpp", &[Text(2, None), Output(Some(1))]),
    narrow("strcmp", "i=pp", &[compare(None, false)]),
    narrow("strncmp", "i=ppl", &[compare(Some(2), false)]),
    narrow("strcasecmp", "i=pp", &[compare(None, true)]),
    narrow("strncasecmp", "i=ppl", &[compare(Some(2), true)]),
    narrow("strcoll", "i=pp", &[TEXT_0, TEXT_1]),
    narrow("strchr", "p=pi", &[Search(None)]),
    narrow("index", "p=pi", &[Search(None)]),
    narrow("strchrnul", "p=pi", &[Search(None)]),
    narrow("strrchr", "p=pi", &[TEXT_0]),
    narrow("rindex", "p=pi", &[TEXT_0]),
    narrow("strpbrk", "p=pp", &[TEXT_1, Search(None)]),
    narrow("strstr", "p=pp", &[TEXT_1, SearchText]),
    narrow("strcasestr", "p=pp", &[TEXT_1, SearchText]),
    narrow("strspn", "l=pp", &[TEXT_1, Measure(None)]),
    narrow("strcspn", "l=pp", &[TEXT_1, Measure(None)]),
    narrow("strtok", "p=pp", &[TEXT_0, TEXT_1]),
    narrow("strtok_r", "p=ppp", &[TEXT_0, TEXT_1]),
    narrow("strdup", "p=p", &[TEXT_0, Allocates]),
    narrow("strndup", "p=pl", &[Text(0, Some(1)), Allocates]),
    narrow("atoi", "i=p", &[Number(None)]),
    narrow("atol", "l=p", &[Number(None)]),
    narrow("atoll", "l=p", &[Number(None)]),
    narrow("strtol", "l=ppi", &[Number(Some(2)), Fixed(Write, 1, 8)]),
    narrow("strtoll", "l=ppi", &[Number(Some(2)), Fixed(Write, 1, 8)]),
    narrow("strtoul", "l=ppi", &[Number(Some(2)), Fixed(Write, 1, 8)]),
    narrow("strtoull", "l=ppi", &[Number(Some(2)), Fixed(Write, 1, 8)]),

    wide("wmemcpy", "p=pplS", WIDE_COPY),
    wide("wmempcpy", "p=pplS", WIDE_COPY),
    wide("wmemmove", "p=pplS", WIDE_COPY),
    wide("wmemset", "p=pilS", &[Items(Write, 0, 2, None)]),
    wide("wmemcmp", "i=ppl", &[Items(Read, 0, 2, None), Items(Read, 1, 2, None)]),
    wide("wmemchr", "p=pil", &[Search(Some(2))]),
    wide("wcslen", "l=p", &[Measure(None)]),
    wide("wcsnlen", "l=pl", &[Measure(Some(1))]),
    wide("wcscpy", "p=ppS", &[Copy(None)]),
    wide("wcpcpy", "p=ppS", &[Copy(None)]),
    wide("wcsncpy", "p=pplS", &[Copy(Some(2))]),
    wide("wcpncpy", "p=pplS", &[Copy(Some(2))]),
    wide("wcscat", "p=ppS", &[Append(None)]),
    wide("wcsncat", "p=pplS", &[Append(Some(2))]),
    wide("wcsxfrm", "l=ppl", &[TEXT_1, Output(Some(2))]),
    wide("wcscmp", "i=pp", &[compare(None, false)]),
    wide("wcsncmp", "i=ppl", &[compare(Some(2), false)]),
    wide("wcscasecmp", "i=pp", &[compare(None, true)]),
    wide("wcsncasecmp", "i=ppl", &[compare(Some(2), true)]),
    wide("wcschr", "p=pi", &[Search(None)]),
    wide("wcsrchr", "p=pi", &[TEXT_0]),
    wide("wcspbrk", "p=pp", &[TEXT_1, Search(None)]),
    wide("wcsstr", "p=pp", &[TEXT_1, SearchText]),
    wide("wcsspn", "l=pp", &[TEXT_1, Measure(None)]),
    wide("wcscspn", "l=pp", &[TEXT_1, Measure(None)]),
    wide("wcsdup", "p=p", &[TEXT_0, Allocates]),
    wide("mbstowcs", "l=pplS", &[Output(Some(2))]),
    narrow("wcstombs", "l=pplS", &[Output(Some(2))]),

    narrow("printf", "i=Fp.", &[Print(0)]),
    narrow("vprintf", "i=Fpp", &[Print(0)]),
    narrow("fprintf", "i=pFp.", &[Print(1)]),
    narrow("vfprintf", "i=pFpp", &[Print(1)]),
    narrow("dprintf", "i=iFp.", &[Print(1)]),
    narrow("vdprintf", "i=iFpp", &[Print(1)]),
    narrow("asprintf", "i=pFp.", &[Print(1), Fixed(Write, 0, 8), Allocates]),
    narrow("vasprintf", "i=pFpp", &[Print(1), Fixed(Write, 0, 8), Allocates]),
    narrow("syslog", "v=iFp.", &[Print(1)]),
    narrow("vsyslog", "v=iFpp", &[Print(1)]),
    narrow("sprintf", "i=pFSp.", &[Print(1), Output(None)]),
    narrow("vsprintf", "i=pFSpp", &[Print(1), Output(None)]),
    narrow("snprintf", "i=plFSp.", &[Print(2), Output(Some(1))]),
    narrow("vsnprintf", "i=plFSpp", &[Print(2), Output(Some(1))]),
    wide("wprintf", "i=Fp.", &[Print(0)]),
    wide("vwprintf", "i=Fpp", &[Print(0)]),
    wide("fwprintf", "i=pFp.", &[Print(1)]),
    wide("vfwprintf", "i=pFpp", &[Print(1)]),
    wide("swprintf", "i=plFSp.", &[Print(2), Output(Some(1))]),
    wide("vswprintf", "i=plFSpp", &[Print(2), Output(Some(1))]),
    narrow("puts", "i=p", &[TEXT_0]),
    narrow("fputs", "i=pp", &[TEXT_0]),
    wide("fputws", "i=pp", &[TEXT_0]),
    narrow("perror", "v=p", &[TEXT_0]),

    narrow("scanf", "i=p.", &[Scan(0)]),
    narrow("vscanf", "i=pp", &[Scan(0)]),
    narrow("fscanf", "i=pp.", &[Scan(1)]),
    narrow("vfscanf", "i=ppp", &[Scan(1)]),
    narrow("sscanf", "i=pp.", &[TEXT_0, Scan(1)]),
    narrow("vsscanf", "i=ppp", &[TEXT_0, Scan(1)]),
    wide("wscanf", "i=p.", &[Scan(0)]),
    wide("vwscanf", "i=pp", &[Scan(0)]),
    wide("fwscanf", "i=pp.", &[Scan(1)]),
    wide("vfwscanf", "i=ppp", &[Scan(1)]),
    wide("swscanf", "i=pp.", &[TEXT_0, Scan(1)]),
    wide("vswscanf", "i=ppp", &[TEXT_0, Scan(1)]),

    narrow("read", "l=iplS", &[Fill(1, 2, None)]),
    narrow("pread", "l=ipllS", &[Fill(1, 2, None)]),
    narrow("readv", "l=ipi", &[Vectors(Write)]),
    narrow("preadv", "l=ipil", &[Vectors(Write)]),
    narrow("write", "l=ipl", &[Drain]),
    narrow("pwrite", "l=ipll", &[Drain]),
    narrow("writev", "l=ipi", &[Vectors(Read)]),
    narrow("pwritev", "l=ipil", &[Vectors(Read)]),
    narrow("fread", "l=pSllp", &[Fill(0, 2, Some(1))]),
    narrow("fwrite", "l=pllp", &[Items(Read, 0, 2, Some(1))]),
    narrow("fgets", "p=pSip", &[Line(0, Some(1))]),
    wide("fgetws", "p=pSip", &[Line(0, Some(1))]),
    narrow("gets", "p=pS", &[Line(0, None)]),
    narrow("getcwd", "p=plS", &[Line(0, Some(1)), Allocates]),
    narrow("realpath", "p=ppS", &[TEXT_0, Line(1, None), Allocates]),
    narrow("readlink", "l=pplS", &[Path(0), Fill(1, 2, None)]),
    narrow("getrandom", "l=pli", &[Fill(0, 1, None)]),
    narrow("fopen", "p=pp", &[Path(0), TEXT_1, Allocates]),
    narrow("getline", "l=ppp", &[Allocates, GrownLine]),
    narrow("getdelim", "l=ppip", &[Allocates, GrownLine]),
    narrow("__getdelim", "l=ppip", &[Allocates, GrownLine]),
    narrow("recv", "l=iplSi", &[Receive]),
    narrow("recvfrom", "l=iplSipp", &[Receive, Sender]),
    narrow("recvmsg", "l=ipi", &[Message(Write)]),
    narrow("send", "l=ipli", &[Drain]),
    narrow("sendto", "l=iplipi", &[Drain, Items(Read, 4, 5, None)]),
    narrow("sendmsg", "l=ipi", &[Message(Read)]),

    narrow("mmap", "p=pliiil", &[Map]),
    narrow("munmap", "i=pl", &[Unmap]),
    narrow("mremap", "p=plli.", &[Remap]),
    narrow("sbrk", "p=l", &[MoveBreak]),
    narrow("brk", "i=p", &[SetBreak]),

    narrow("stat", "i=pp", &[Path(0), Fixed(Write, 1, 144)]),
    narrow("lstat", "i=pp", &[Path(0), Fixed(Write, 1, 144)]),
    narrow("fstat", "i=ip", &[Fixed(Write, 1, 144)]),
    narrow("localtime_r", "p=pp", &[Fixed(Read, 0, 8), Fixed(Write, 1, 56)]),
    narrow("gmtime_r", "p=pp", &[Fixed(Read, 0, 8), Fixed(Write, 1, 56)]),
    narrow("clock_gettime", "i=ip", &[Fixed(Write, 1, 16)]),
    narrow("inet_ntop", "p=ippi", &[Line(2, Some(3))]),
    narrow("qsort", "v=pllp", &[Items(Write, 0, 1, Some(2))]),
    narrow("poll", "i=pliS", &[Descriptors]),

    // Where strings and streams hand a range of characters to the compiled part of libstdc++.
    narrow("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_appendEPKcm", "p=ppl", &[Bytes(Read, 1, 2)]),
    narrow("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKcm", "p=ppl", &[Bytes(Read, 1, 2)]),
    narrow("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6assignEPKcm", "p=ppl", &[Bytes(Read, 1, 2)]),
    narrow("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE10_M_replaceEmmPKcm", "p=pllpl", &[Bytes(Read, 3, 4)]),
    narrow("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc", "p=pp", &[TEXT_1]),
    narrow("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6assignEPKc", "p=pp", &[TEXT_1]),
    narrow("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEaSEPKc", "p=pp", &[TEXT_1]),
    narrow("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEpLEPKc", "p=pp", &[TEXT_1]),
    narrow("_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l", "p=ppl", &[Insert]),
    narrow("_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "p=pp", &[TEXT_1]),
    narrow("_ZNSo5writeEPKcl", "p=ppl", &[Insert]),
    narrow("_ZSt11_Hash_bytesPKvmm", "l=pll", &[Bytes(Read, 0, 1)]),

    narrow("execl", "i=pp.", &[Execute]),
    narrow("execle", "i=pp.", &[Execute]),
    narrow("execlp", "i=pp.", &[Execute]),
    narrow("execv", "i=pp", &[Execute]),
    narrow("execve", "i=ppp", &[Execute]),
    narrow("execveat", "i=ipppi", &[Execute]),
    narrow("execvp", "i=pp", &[Execute]),
    narrow("execvpe", "i=ppp", &[Execute]),
    narrow("fexecve", "i=ipp", &[Execute]),

    narrow("_exit", "v=i", &[Exit]),
    narrow("_Exit", "v=i", &[Exit]),
    narrow("quick_exit", "v=i", &[Exit]),

    // A stream buffer of the program's own may pass the characters on to one of the library's.
    narrow("_ZNSt15basic_streambufIcSt11char_traitsIcEE6xsputnEPKcl", "l=ppl", &[Drain]),
    narrow("_ZNSt13basic_filebufIcSt11char_traitsIcEE6xsputnEPKcl", "l=ppl", &[Drain]),

    narrow("dlopen", "p=pi", &[LoadLibrary]),
    narrow("clone", "i=ppip.", &[StartChild]),

    // Before glibc 2.33, its headers turn `stat` and its relatives into these.
    narrow("__xstat", "i=ipp", &[Path(1), Fixed(Write, 2, 144)]),
    narrow("__lxstat", "i=ipp", &[Path(1), Fixed(Write, 2, 144)]),
    narrow("__fxstat", "i=iip", &[Fixed(Write, 2, 144)]),
];

/// Stands for the row of a call that the linker has bound to the program's own function.
pub const NO_ROW: usize = FUNCTIONS.len();

/// The plugin hands the runtime an array of words: these, then one for each argument.
pub mod slot {
    /// The twin's `S` argument, or all ones.
    pub const OBJECT_SIZE: usize = 0;
    /// Room for the runtime to carry three words from before the call to after it.
    pub const SCRATCH: usize = 1;
    pub const FIRST_ARGUMENT: usize = 4;
}

impl Rule {
    /// Whether the runtime must follow the call, even through the program's own wrapper.
    pub fn changes_process(self) -> bool {
        matches!(
            self,
            Map | Unmap | Remap | MoveBreak | SetBreak | Execute | LoadLibrary | StartChild
        )
    }

    pub fn applies_before(self) -> bool {
        !matches!(
            self,
            Bytes(..)
                | Drain
                | Path(_)
                | GrownLine
                | Line(..)
                | Disjoint
                | Search(_)
                | SearchText
                | Measure(_)
                | CopyUntil
                | Vectors(_)
                | Message(_)
                | Map
                | MoveBreak
                | LoadLibrary
        )
    }

    pub fn applies_after(self) -> bool {
        !matches!(
            self,
            Bytes(..)
                | Disjoint
                | Items(..)
                | Fixed(..)
                | Descriptors
                | Text(..)
                | Number(_)
                | Compare { .. }
                | Copy(_)
                | Append(_)
                | Print(_)
                | Unmap
                | Exit
                | StartChild
                | Insert
        )
    }
}

/// The functions that glibc also has under a longer name. A `write64` is the program's own.
const SUFFIXES: [(&str, &[&str]); 2] = [
    ("_unlocked", &["fread", "fwrite", "fgets", "fgetws", "fputs", "fputws"]),
    (
        "64",
        &[
            "pread", "preadv", "pwrite", "pwritev", "mmap", "fopen", "stat", "lstat", "fstat",
            "__xstat", "__lxstat", "__fxstat",
        ],
    ),
];

/// The position of the function that a symbol stands for, and whether the symbol is its twin.
pub fn find(symbol: &str) -> Option<(usize, bool)> {
    let twin = symbol.strip_prefix("__").and_then(|name| name.strip_suffix("_chk"));
    let name = twin.unwrap_or(symbol);
    let name = ["__isoc99_", "__isoc23_"].iter().find_map(|p| name.strip_prefix(p)).unwrap_or(name);
    let plain = |(suffix, names): (&str, &[&str])| {
        name.strip_suffix(suffix).filter(|it| names.contains(it))
    };
    let name = SUFFIXES.into_iter().find_map(plain).unwrap_or(name);
    Some((FUNCTIONS.iter().position(|function| function.name == name)?, twin.is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glibc_spellings_lead_to_the_same_row() {
        let name = |symbol| find(symbol).map(|(row, is_twin)| (FUNCTIONS[row].name, is_twin));
        assert_eq!(name("__fread_unlocked_chk"), Some(("fread", true)));
        assert_eq!(name("__isoc23_sscanf"), Some(("sscanf", false)));
        assert_eq!(name("mmap64"), Some(("mmap", false)));
        assert_eq!(["my_strlen", "write64", "poll_unlocked"].map(name), [None; 3]);
    }

    #[test]
    fn every_function_is_documented() {
        let manual = include_str!("../../docs/guide/runtime-checks.md");
        for function in FUNCTIONS.iter().filter(|function| !function.name.starts_with("_Z")) {
            assert!(manual.contains(&format!("`{}`", function.name)), "{}", function.name);
        }
    }
}
