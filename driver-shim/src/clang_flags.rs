//! The flags of clang that the shim has to understand. All others are single words that it passes
//! on unread.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// clang does not warn that the flags between these two are unused.
pub const EVEN_IF_UNUSED: [&str; 2] = ["--start-no-unused-arguments", "--end-no-unused-arguments"];

/// Where a flag's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Bare,
    Joined,
    Separate,
    JoinedOrSeparate,
    /// The spelling is only the start of the flag, and the next word is its value.
    PrefixThenSeparate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Matters only because its value must not be taken for an input or a flag.
    Opaque,
    Preprocess,
    StopBeforeLink,
    EmitIr,
    DriverMode,
    Language,
    /// `-o=FILE`, which clang would take for a file named `=FILE`.
    OutputWithEquals,
    LanguageWithEquals,
    DebugInfoOn,
    DebugInfoOff,
    /// Chooses for or against position-independent code.
    RelocationModel,
    /// Chooses for or against frame pointers.
    FramePointers,
    EmulatedTls,
    NoEmulatedTls,
    Shared,
    Relocatable,
    /// The linker is told to keep some of the product's symbols from being exported.
    HidesSymbols,
    Static,
    StaticPie,
    StaticCxxLibrary,
    NoDefaultLibraries,
    Library,
    LibraryDir,
    /// The linker is told to take archives for some of the libraries.
    ArchivesOnly,
    LinkerArguments,
    LinkerKeyword,
    /// The linker is told to guard every page, although the runtime has no landing pads.
    ForcesLandingPads,
    IncludeDir,
    SystemDir,
    Sysroot,
    Target,
    Sanitize,
    NoSanitize,
    Coverage,
    Recover,
    NoRecover,
    IgnoreList,
    NoIgnoreList,
    SharedRuntime,
    StaticRuntime,
    LinkRuntime,
    NoLinkRuntime,
    /// clang calls it unused once the list of sanitizers is empty.
    TrapReasons,
    LlvmOption,
    PrintFileName,
    MemoryProfile,
    NoMemoryProfile,
    EntryHooks,
    Mcount,
    Remarks,
    SaveTemps,
    /// Has the front end put type tests on vtables, for the optimizer.
    WholeProgramVtables,
    NoWholeProgramVtables,
}

use Meaning::*;
use Shape::*;

#[rustfmt::skip]
const FLAGS: &[(Meaning, Shape, &[&str])] = &[
    (Preprocess, Bare, &["-E", "--preprocess"]),
    (StopBeforeLink, Bare, &[
        "-M", "-MM", "-S", "-c", "-fsyntax-only", "--dependencies",
        "--user-dependencies", "--assemble", "--compile", "--precompile", "--analyze", "-emit-ast",
        "-extract-api", "-module-file-info", "-verify-pch", "-fmodule-header", "--emit-static-lib",
    ]),
    (StopBeforeLink, Joined, &["-fmodule-header="]),
    (EmitIr, Bare, &["-emit-llvm"]),
    (DriverMode, Joined, &["--driver-mode="]),
    (Language, JoinedOrSeparate, &["-x"]),
    (Language, Separate, &["--language"]),
    (Language, Joined, &["--language="]),
    (LanguageWithEquals, Joined, &["-x="]),
    (OutputWithEquals, Joined, &["-o="]),
    (DebugInfoOn, Bare, &[
        "-g", "-g1", "-g2", "-g3", "-ggdb", "-ggdb1", "-ggdb2", "-ggdb3", "-glldb", "-gsce", "-gdbx",
        "-gdwarf", "-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-gdwarf-6", "-gdwarf32",
        "-gdwarf64", "-gfull", "-gused", "-gmlt", "-gline-tables-only", "-gline-directives-only",
        "-gmodules", "--debug",
    ]),
    (DebugInfoOn, Joined, &["--debug="]),
    (DebugInfoOff, Bare, &["-g0", "-ggdb0"]),
    (RelocationModel, Bare, &[
        "-fpic", "-fPIC", "-fpie", "-fPIE", "-fno-pic", "-fno-PIC", "-fno-pie", "-fno-PIE",
        "-no-pie", "-nopie",
    ]),
    (EmulatedTls, Bare, &["-femulated-tls"]),
    (NoEmulatedTls, Bare, &["-fno-emulated-tls"]),
    (FramePointers, Bare, &["-fomit-frame-pointer", "-fno-omit-frame-pointer"]),
    (Shared, Bare, &["-shared", "--shared"]),
    (Relocatable, Bare, &["-r"]),
    (Static, Bare, &["-static", "--static"]),
    (StaticPie, Bare, &["-static-pie"]),
    (StaticCxxLibrary, Bare, &["-static-libstdc++"]),
    (NoDefaultLibraries, Bare, &["-nostdlib", "--no-standard-libraries", "-nodefaultlibs"]),
    (Library, JoinedOrSeparate, &["-l"]),
    (LibraryDir, JoinedOrSeparate, &["-L"]),
    (LibraryDir, Separate, &["--library-directory"]),
    (LibraryDir, Joined, &["--library-directory="]),
    (LinkerArguments, Joined, &["-Wl,", "--for-linker="]),
    (LinkerArguments, Separate, &["-Xlinker", "--for-linker"]),
    (IncludeDir, JoinedOrSeparate, &["-I", "-iquote"]),
    (IncludeDir, Separate, &["--include-directory"]),
    (IncludeDir, Joined, &["--include-directory="]),
    (SystemDir, JoinedOrSeparate, &[
        "-isystem", "-isystem-after", "-idirafter", "-cxx-isystem", "-stdlib++-isystem",
    ]),
    (SystemDir, Separate, &["--include-directory-after"]),
    (SystemDir, Joined, &["--include-directory-after="]),
    (Sysroot, JoinedOrSeparate, &["-isysroot"]),
    (Sysroot, Separate, &["--sysroot"]),
    (Sysroot, Joined, &["--sysroot="]),
    (Target, Separate, &["-target"]),
    (Target, Joined, &["--target="]),
    (LinkerKeyword, Separate, &["-z"]),
    (Sanitize, Joined, &["-fsanitize="]),
    (NoSanitize, Joined, &["-fno-sanitize="]),
    (Coverage, Joined, &["-fsanitize-coverage="]),
    (Recover, Bare, &["-fsanitize-recover"]),
    (Recover, Joined, &["-fsanitize-recover="]),
    (NoRecover, Bare, &["-fno-sanitize-recover"]),
    (NoRecover, Joined, &["-fno-sanitize-recover="]),
    (IgnoreList, Joined, &["-fsanitize-ignorelist=", "-fsanitize-blacklist="]),
    (NoIgnoreList, Bare, &["-fno-sanitize-ignorelist", "-fno-sanitize-blacklist"]),
    (SharedRuntime, Bare, &["-shared-libsan", "-shared-libasan"]),
    (StaticRuntime, Bare, &["-static-libsan", "-static-libasan"]),
    (LinkRuntime, Bare, &["-fsanitize-link-runtime"]),
    (NoLinkRuntime, Bare, &["-fno-sanitize-link-runtime"]),
    (TrapReasons, Joined, &["-fsanitize-debug-trap-reasons", "-fno-sanitize-debug-trap-reasons"]),
    (LlvmOption, Separate, &["-mllvm"]),
    (LlvmOption, Joined, &["-mllvm="]),
    (PrintFileName, Separate, &["--print-file-name"]),
    (PrintFileName, Joined, &["-print-file-name=", "--print-file-name="]),
    (MemoryProfile, Bare, &["-fmemory-profile"]),
    (MemoryProfile, Joined, &["-fmemory-profile="]),
    (NoMemoryProfile, Bare, &["-fno-memory-profile"]),
    (EntryHooks, Bare, &[
        "-finstrument-functions", "-finstrument-functions-after-inlining",
        "-finstrument-function-entry-bare",
    ]),
    (Mcount, Bare, &["-pg"]),
    (WholeProgramVtables, Bare, &[
        "-fwhole-program-vtables", "-fvirtual-function-elimination", "-fdevirtualize-speculatively",
    ]),
    (NoWholeProgramVtables, Bare, &[
        "-fno-whole-program-vtables", "-fno-virtual-function-elimination",
        "-fno-devirtualize-speculatively",
    ]),
    (SaveTemps, Joined, &["-save-temps", "--save-temps"]),
    (Remarks, Joined, &["-Rpass", "-fsave-optimization-record", "-foptimization-record-"]),
    (Opaque, PrefixThenSeparate, &["-Xarch_", "-Xoffload-linker", "-Xopenmp-target"]),
    (Opaque, Separate, &[
        "-A", "-B", "-D", "-F", "-G", "-MF", "-MJ", "-MQ", "-MT", "-T", "-U", "-b", "-e",
        "-o", "-u", "-Xanalyzer", "-Xassembler", "-Xclang", "-Xclangas", "-Xcuda-fatbinary",
        "-Xcuda-ptxas", "-Xpreprocessor", "-arch", "-ccc-gcc-name", "-ccc-install-dir",
        "-dependency-dot", "-dependency-file", "-dumpbase", "-dumpdir", "-fdebug-compilation-dir",
        "-fmodules-user-build-path", "-framework", "-ftrapv-handler", "-gcc-toolchain",
        "-gen-cdb-fragment-path", "-iapinotes-modules", "-iframework", "-iframeworkwithsysroot",
        "-imacros", "-imultilib", "-include", "-include-pch", "-iprefix", "-ivfsoverlay",
        "-iwithprefix", "-iwithprefixbefore", "-iwithsysroot", "-meabi", "-mmlir",
        "-module-dependency-dir", "-mthread-model", "-resource-dir", "-rpath",
        "-serialize-diagnostics", "-specs", "-vfsoverlay", "-working-directory",
        "--analyzer-output", "--assert", "--config", "--define-macro", "--force-link", "--imacros",
        "--include", "--include-prefix", "--include-with-prefix",
        "--include-with-prefix-after", "--include-with-prefix-before",
        "--no-system-header-prefix", "--output", "--param", "--prefix",
        "--print-prog-name", "--rtlib", "--serialize-diagnostics", "--specs", "--std", "--stdlib",
        "--system-header-prefix", "--undefine-macro",
    ]),
];

#[derive(Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// The rest of the word, which is empty for a flag that takes no value.
    Here(&'a OsStr),
    NextWord,
}

/// Finds the flag that `word` spells. As in clang, the longest spelling that fits wins.
pub fn recognise(word: &OsStr) -> Option<(Meaning, Value<'_>)> {
    let fits = spellings().filter_map(|(meaning, shape, spelling)| {
        let rest = OsStr::from_bytes(word.as_bytes().strip_prefix(spelling.as_bytes())?);
        let value = match shape {
            Bare | Separate if !rest.is_empty() => return None,
            Separate | PrefixThenSeparate => Value::NextWord,
            JoinedOrSeparate if rest.is_empty() => Value::NextWord,
            Bare | Joined | JoinedOrSeparate => Value::Here(rest),
        };
        Some((spelling.len(), meaning, value))
    });
    fits.max_by_key(|&(length, ..)| length).map(|(_, meaning, value)| (meaning, value))
}

fn spellings() -> impl Iterator<Item = (Meaning, Shape, &'static str)> {
    FLAGS
        .iter()
        .flat_map(|&(meaning, shape, all)| all.iter().map(move |&one| (meaning, shape, one)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_is_hidden_by_another() {
        for (meaning, shape, spelling) in spellings() {
            let here = |value: &'static str| Value::Here(value.as_ref());
            let forms = match shape {
                Bare => vec![("", here(""))],
                Joined => vec![("v", here("v"))],
                Separate => vec![("", Value::NextWord)],
                JoinedOrSeparate => vec![("v", here("v")), ("", Value::NextWord)],
                PrefixThenSeparate => vec![("v", Value::NextWord)],
            };
            for (suffix, value) in forms {
                let word = format!("{spelling}{suffix}");
                assert_eq!(recognise(word.as_ref()), Some((meaning, value)), "{word}");
            }
        }
    }

    #[test]
    fn flags_that_only_start_like_a_known_one_are_unknown() {
        for word in ["-gz", "-MD", "-MMD", "-static-libgcc", "-shared-libgcc", "-rdynamic", "-Ea"] {
            assert_eq!(recognise(word.as_ref()), None, "{word}");
        }
    }
}
