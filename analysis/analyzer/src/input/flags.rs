//! The flags that change how a file parses or compiles. Every other flag is dropped, so one that
//! writes a file, loads a plugin or belongs to another compiler needs no entry here to be harmless.

/// What a flag's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Text,
    Path,
    /// A folder in which headers are looked for.
    HeaderFolder,
    /// A header that is read before the source.
    ForcedInclude,
    PrecompiledHeader,
    /// A built C++20 module.
    ModuleFile,
    Language,
    DriverMode,
    /// One word for the front end or the preprocessor.
    Forwarded,
    /// Several words for the front end or the preprocessor, with commas between.
    ForwardedList,
}

use Role::*;

use super::modules;

pub const FORCED_INCLUDE: &str = "--include=";

/// Stands for `-fopenmp`, under which libclang would hide the statements that a directive governs.
/// The version is 4.5, as GCC says. From 5.0 on, clang's `omp.h` parses only with the real flag.
pub const OPENMP: &str = "-D_OPENMP=201511";

/// The spellings of each flag that takes a value. A unit has the first, with the value joined.
#[rustfmt::skip]
const WITH_VALUE: &[(Role, &[&str])] = &[
    (Text, &["-D", "--define-macro="]),
    (Text, &["-U", "--undefine-macro="]),
    (Text, &["-std=", "--std="]),
    (Text, &["-stdlib=", "--stdlib="]),
    (Text, &["--target=", "-target="]),
    (Text, &["-imacros", "--imacros="]),
    (Text, &["-iprefix", "--include-prefix="]),
    (Text, &["-iwithprefix", "--include-with-prefix=", "--include-with-prefix-after="]),
    (Text, &["-iwithprefixbefore", "--include-with-prefix-before="]),
    (Text, &["-iwithsysroot"]),
    (Text, &["--system-header-prefix="]),
    (Text, &["--no-system-header-prefix="]),
    (Path, &["--sysroot="]),
    (Path, &["-isysroot"]),
    (Path, &["--gcc-toolchain=", "-gcc-toolchain="]),
    (Path, &["--gcc-install-dir="]),
    (HeaderFolder, &["-I", "--include-directory="]),
    (HeaderFolder, &["-iquote"]),
    (HeaderFolder, &["-isystem"]),
    (HeaderFolder, &["-idirafter", "-isystem-after", "--include-directory-after="]),
    (HeaderFolder, &["-cxx-isystem"]),
    (HeaderFolder, &["-stdlib++-isystem"]),
    (ForcedInclude, &[FORCED_INCLUDE, "-include"]),
    (PrecompiledHeader, &["-include-pch"]),
    (ModuleFile, &[modules::FILE]),
    (Path, &[modules::FOLDER]),
    (Language, &["-x", "-x=", "--language="]),
    (DriverMode, &["--driver-mode="]),
    (Forwarded, &["-Xclang", "-Xclang=", "-Xpreprocessor"]),
    (ForwardedList, &["-Wp,"]),
];

#[rustfmt::skip]
const BARE: &[&str] = &[
    "-ansi", "-nobuiltininc", "-nostdinc", "-nostdinc++", "-nostdlibinc", "-pthread", "-trigraphs",
    "-undef",
];

/// The features that change parsing. Each stands for `-fNAME`, `-fno-NAME` and `-fNAME=VALUE`.
#[rustfmt::skip]
const FEATURES: &[&str] = &[
    "PIC", "PIE", "access-control", "aligned-allocation", "aligned-new", "asm", "asm-blocks",
    "blocks", "bracket-depth", "builtin", "char8_t", "constexpr-depth", "constexpr-steps",
    "coroutines", "cxx-exceptions", "declspec", "delayed-template-parsing",
    "dollars-in-identifiers", "exceptions", "experimental-library", "fast-math",
    "finite-math-only", "fixed-point", "freestanding", "gnu-keywords", "gnu89-inline",
    "gnuc-version", "hosted", "ms-compatibility", "ms-compatibility-version", "ms-extensions",
    "msc-version", "operator-names", "pack-struct", "pic", "pie", "rtti", "short-enums",
    "short-wchar", "signed-char", "sized-deallocation", "strict-flex-arrays", "template-depth",
    "trigraphs", "unsigned-char",
];

/// The `-f` features that change frames or calls, but not parsing.
#[rustfmt::skip]
const CODE_FEATURES: &[&str] = &[
    "asynchronous-unwind-tables", "cf-protection", "delete-null-pointer-checks",
    "elide-constructors", "fp-contract", "inline", "inline-functions", "jump-tables", "math-errno",
    "omit-frame-pointer", "optimize-sibling-calls", "plt", "semantic-interposition",
    "slp-vectorize", "stack-protector", "stack-protector-all", "stack-protector-strong",
    "strict-aliasing", "strict-overflow", "threadsafe-statics", "tls-model", "trapv",
    "tree-slp-vectorize", "tree-vectorize", "trivial-auto-var-init", "unroll-loops",
    "unwind-tables", "vectorize", "visibility", "visibility-inlines-hidden", "wrapv",
];

/// These start as a machine's options do, and are not.
const NOT_MACHINE_OPTIONS: &[&str] = &["-main-file-name", "-migrate", "-mllvm", "-module"];

pub struct WithValue<'a> {
    pub role: Role,
    pub spelling: &'static str,
    pub value: &'a str,
}

/// `next` is the following word, if that is the value. The longest spelling that fits wins.
pub fn with_value<'a>(word: &'a str, next: Option<&'a str>) -> Option<WithValue<'a>> {
    let value_after = |spelling: &str| match next {
        Some(value) => (word == spelling.trim_end_matches('=')).then_some(value),
        None => word.strip_prefix(spelling),
    };
    let fits = WITH_VALUE.iter().flat_map(|&(role, spellings)| {
        spellings.iter().filter_map(move |&written| {
            let flag = WithValue { role, spelling: spellings[0], value: value_after(written)? };
            Some((written.len(), flag))
        })
    });
    // Joined to nothing, the flag would swallow the next one.
    fits.max_by_key(|&(length, _)| length)
        .map(|(_, flag)| flag)
        .filter(|flag| !flag.value.is_empty())
}

pub fn is_kept_as_written(word: &str) -> bool {
    BARE.contains(&word) || is_tuning(word)
}

/// Whether `word` tunes the language, the optimizer or the machine. Most such flags only define
/// a macro, and compilers differ in which they know, so a unit can do without a rejected one.
pub fn is_tuning(word: &str) -> bool {
    if let Some(feature) = feature(word) {
        return FEATURES.contains(&feature);
    }
    let is_for_machine =
        word.starts_with("-m") && !NOT_MACHINE_OPTIONS.iter().any(|other| word.starts_with(other));
    is_for_machine || (word.starts_with("-O") && !word.starts_with("-ObjC"))
}

/// `None` if `word` turns OpenMP neither on nor off.
pub fn enables_openmp(word: &str) -> Option<bool> {
    (feature(word) == Some("openmp")).then(|| !word.starts_with("-fno-"))
}

pub fn shapes_code(word: &str) -> bool {
    feature(word).is_some_and(|feature| CODE_FEATURES.contains(&feature))
        || word.starts_with("-fno-builtin-")
        || word.starts_with("--param=ssp-buffer-size=")
}

fn feature(word: &str) -> Option<&str> {
    word.strip_prefix("-fno-").or_else(|| word.strip_prefix("-f"))?.split('=').next()
}

/// The folder that one of a unit's flags adds to the search for headers.
pub fn header_folder(word: &str) -> Option<&str> {
    with_value(word, None).filter(|flag| flag.role == HeaderFolder).map(|flag| flag.value)
}

/// The file or folder that one of a unit's flags names.
pub fn path_in_flag(word: &str) -> Option<&str> {
    let names_path = |flag: &WithValue| {
        matches!(flag.role, Path | HeaderFolder | ForcedInclude) || flag.spelling.starts_with("-i")
    };
    match with_value(word, None)? {
        WithValue { role: ModuleFile, value, .. } => Some(modules::name_and_file(value).1),
        flag => names_path(&flag).then_some(flag.value),
    }
}
