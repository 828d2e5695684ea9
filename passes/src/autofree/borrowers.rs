//! The library functions that are done with their pointer arguments when they return.
//!
//! Only what is listed here is trusted. `setvbuf`, `putenv` and `strtok` keep a pointer, and `qsort`
//! hands it to a callback, so they are absent. So is `mprotect`, whose effect outlives the block.

use coretrace_abi::libc_calls::{self, FUNCTIONS, Rule};
use rustc_hash::FxHashMap;

use crate::ir::{Call, Function, Module, Opcode, Value};
use crate::libc_calls::{LibcCall, Library};
use crate::own_functions;

/// Where an argument can end up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passage {
    Nowhere,
    Result,
    Anywhere,
}

#[derive(Clone, Copy)]
enum Manner {
    Plain,
    /// The result points into argument 0.
    ReturnsFirst,
    /// Stores a pointer into argument 0 where argument 1 points.
    Parses,
    /// Turns its arguments into text.
    Formats,
    /// A member or operator of the C++ library, which may keep its object but not its text.
    TakesText,
}

#[rustfmt::skip]
const FUNCTIONS_BY_MANNER: &[(Manner, &[&str])] = &[
    (Manner::Plain, &[
        "memcmp", "bcmp", "bcopy", "bzero", "explicit_bzero", "strlen", "strnlen", "strlcpy",
        "strlcat", "strxfrm", "strftime", "strcmp", "strncmp", "strcasecmp", "strncasecmp",
        "strcoll", "strspn", "strcspn", "strdup", "strndup", "atoi", "atol", "atoll", "atof",
        "wmemcmp", "wcslen", "wcsnlen", "wcscmp", "wcsncmp", "wcsdup", "mbstowcs", "wcstombs",
        "puts", "fputs", "fputws", "perror", "scanf", "fscanf", "sscanf", "vprintf", "vfprintf",
        "vsprintf", "vsnprintf", "read", "pread", "write", "pwrite", "fread", "fwrite", "recv",
        "send", "readlink", "getrandom", "fopen", "stat", "lstat", "fstat", "clock_gettime", "poll",
        "malloc_usable_size", "__asan_poison_cxx_array_cookie",
    ]),
    (Manner::ReturnsFirst, &[
        "memcpy", "mempcpy", "memmove", "memset", "memchr", "rawmemchr", "memrchr", "memmem",
        "memccpy", "strcpy", "stpcpy", "strncpy", "stpncpy", "strcat", "strncat", "strchr",
        "strchrnul", "strrchr", "strpbrk", "strstr", "strcasestr", "wmemcpy", "wmemmove", "wmemset",
        "wmemchr", "wcscpy", "wcsncpy", "wcscat", "wcsncat", "wcschr", "wcsrchr", "wcsstr", "fgets",
        "fgetws", "getcwd",
    ]),
    (Manner::Parses, &["strtol", "strtoll", "strtoul", "strtoull", "strtod", "strtof"]),
    (Manner::Formats, &["printf", "fprintf", "dprintf", "sprintf", "snprintf", "asprintf"]),
    (Manner::TakesText, &[
        "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc",
        "_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l",
        "_ZNSo5writeEPKcl",
    ]),
];

/// By the start of their names.
#[rustfmt::skip]
const INTRINSICS: &[(Manner, &[&str])] = &[
    (Manner::Plain, &[
        "llvm.memcpy.", "llvm.memmove.", "llvm.memset.", "llvm.lifetime.", "llvm.objectsize.",
        "llvm.prefetch.", "llvm.expect.", "llvm.is.constant.", "llvm.assume",
    ]),
    (Manner::ReturnsFirst, &[
        "llvm.ptrmask.", "llvm.launder.invariant.group.", "llvm.strip.invariant.group.",
    ]),
];

#[derive(Clone, Copy)]
struct Borrower {
    manner: Manner,
    /// Whether each call is held against a prototype in the table of checked functions. A header's
    /// inline copy needs none.
    has_prototype: bool,
}

pub struct Borrowers(FxHashMap<Function, Borrower>);

impl Borrowers {
    pub fn of(module: Module) -> Borrowers {
        let borrower = |function: Function| {
            let symbol = function.name();
            let row = libc_calls::find(symbol).map(|(row, _)| FUNCTIONS[row].name);
            let name = row.unwrap_or(symbol);
            let listed = FUNCTIONS_BY_MANNER.iter().find(|(_, names)| names.contains(&name));
            let intrinsic =
                || INTRINSICS.iter().find(|(_, all)| all.iter().any(|n| name.starts_with(n)));
            let &(manner, _) = listed.or_else(intrinsic)?;
            Some((
                function,
                Borrower { manner, has_prototype: row.is_some() && !function.is_defined() },
            ))
        };
        Borrowers(module.functions().filter(|f| f.is_imported()).filter_map(borrower).collect())
    }

    /// An array and its length: for each, an address that is null unless it is the program's own.
    pub fn own_marks(&self, module: Module) -> [Value; 2] {
        let borrowers = module.functions().filter(|function| self.0.contains_key(function));
        let marks = Vec::from_iter(borrowers.filter_map(own_functions::mark_of));
        let contents = module.constant_struct(&marks);
        let array =
            module.add_constant("coretrace.own_marks", contents.ty()).with_contents(contents);
        [*array.with_alignment(8), module.int_type(64).constant(marks.len() as u64)]
    }

    /// The passage of each operand, if this calls a borrower.
    pub fn passages(&self, call: Call, library: &Library) -> Option<Vec<Passage>> {
        let Borrower { manner, has_prototype } = *self.0.get(&call.callee()?)?;
        let checked = if has_prototype { Some(library.recognize(*call)?) } else { None };
        let text =
            checked.filter(|_| matches!(manner, Manner::Formats)).map(|call| Text::of(&call));
        let passage = |(index, operand): (usize, Value)| match (manner, text) {
            (_, Some(Text::Shown)) => Passage::Nowhere,
            (_, Some(Text::WithoutAddresses)) if operand.ty().is_pointer() => Passage::Nowhere,
            (Manner::Formats, _) => Passage::Anywhere,
            (Manner::ReturnsFirst, _) if index == 0 => Passage::Result,
            (Manner::TakesText, _) if index == 0 => Passage::Anywhere,
            (Manner::Parses, _) if index == 0 && !call.operand(1).is_null() => Passage::Anywhere,
            _ if operand.ty().is_pointer() => Passage::Nowhere,
            // A length. A narrower integer may be written to memory, as `memset`'s is.
            _ if operand.ty().integer_bits() == Some(64) => Passage::Result,
            _ => Passage::Anywhere,
        };
        Some(call.operands().enumerate().map(passage).collect())
    }
}

/// What a `printf` makes. C lets a program print an address and scan it back.
#[derive(Clone, Copy)]
enum Text {
    /// It goes to the standard output or error.
    Shown,
    WithoutAddresses,
    Unknown,
}

impl Text {
    fn of(call: &LibcCall) -> Text {
        let format = call.rules().iter().find_map(|rule| match *rule {
            Rule::Print(position) => Some(position),
            _ => None,
        });
        let Some(format) = format else { return Text::Unknown };
        let first = call.argument(0);
        let is_standard_stream = first.opcode() == Opcode::Load
            && first
                .operand(0)
                .as_global()
                .is_some_and(|g| ["stdout", "stderr"].contains(&g.name()));
        let literal = call.argument(format).as_global().and_then(|global| global.constant_text());
        match literal {
            _ if format == 0 || is_standard_stream => Text::Shown,
            Some(literal) if !prints_address(literal) => Text::WithoutAddresses,
            _ => Text::Unknown,
        }
    }
}

/// Whether any conversion could show a pointer, rather than what it points to.
fn prints_address(format: &[u8]) -> bool {
    let is_modifier = |byte: &&u8| b"0123456789$#-+ '.*hlLjzt".contains(byte);
    let specifications = format.split(|&byte| byte == b'%').skip(1);
    specifications
        .filter_map(|rest| rest.iter().find(|byte| !is_modifier(byte)))
        .any(|&c| c == b'p')
}
