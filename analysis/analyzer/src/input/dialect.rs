//! Whether a file is C, C++ or neither.

use std::path::Path;

use coretrace_driver_shim::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    C,
    Cxx,
}

impl Dialect {
    /// Returns the dialect that a value of `-x` names.
    pub fn named(name: &str) -> Option<Dialect> {
        match name {
            "c" | "c-header" | "cpp-output" => Some(Dialect::C),
            _ => name.starts_with("c++").then_some(Dialect::Cxx),
        }
    }

    /// `of_c_files` is what the compiler takes the extensions of C for.
    pub fn of_file(file: &Path, of_c_files: Dialect) -> Option<Dialect> {
        match (file.extension()?.to_str()?, Language::of_file(file.as_os_str())) {
            ("c" | "i" | "h", _) => Some(of_c_files),
            ("ixx", _) => Some(Dialect::Cxx),
            // Objective-C++ and compiled modules only link as C++ does.
            ("M" | "mm" | "mii" | "pcm", _) => None,
            (_, Language::Cxx | Language::Header) => Some(Dialect::Cxx),
            _ => None,
        }
    }

    /// Returns the dialect of the standard that `flag` chooses, if it chooses one.
    pub fn of_standard(flag: &str) -> Option<Dialect> {
        let standard = flag.strip_prefix("-std=")?;
        Some(if standard.contains("++") { Dialect::Cxx } else { Dialect::C })
    }

    pub fn flag(self) -> &'static str {
        match self {
            Dialect::C => "-xc",
            Dialect::Cxx => "-xc++",
        }
    }
}
