//! The one table of file extensions, and the language that clang takes each for.

use std::ffi::OsStr;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// C++ and Objective-C++, which need the C++ library.
    Cxx,
    /// A header, which is precompiled and gives the linker nothing.
    Header,
    Assembly,
    /// LLVM IR, as text or bitcode.
    Ir,
    /// Anything else that is compiled.
    OtherSource,
    LinkerInput,
}

const C_SOURCES: &[&str] = &["c"];
const CXX_SOURCES: &[&str] = &["C", "cc", "CC", "cp", "cpp", "CPP", "c++", "C++", "cxx", "CXX"];

#[rustfmt::skip]
const EXTENSIONS: &[(Language, &[&str])] = &[
    (Language::Cxx, CXX_SOURCES),
    (Language::Cxx, &["ii", "cppm", "ccm", "cxxm", "c++m", "iim", "pcm", "M", "mm", "mii"]),
    (Language::Header, &["h", "H", "hh", "hpp", "hxx", "iih"]),
    (Language::Assembly, &["s", "S", "asm"]),
    (Language::Ir, &["ll", "bc"]),
    (Language::OtherSource, C_SOURCES),
    (Language::OtherSource, &["i", "m", "mi", "ast", "pch", "gch"]),
    (Language::OtherSource, &["cl", "clcpp", "cu", "cui", "hip", "hipi"]),
];

/// The extensions that `clang++` reads as C++, and the `-x` names that keep them C.
const C_EXTENSIONS: &[(&str, &str)] = &[("c", "c"), ("i", "cpp-output"), ("h", "c-header")];

impl Language {
    pub fn of_file(file: &OsStr) -> Language {
        if file == "-" {
            return Language::OtherSource;
        }
        let extension = extension(file);
        let row = EXTENSIONS.iter().find(|(_, extensions)| extensions.contains(&extension));
        row.map_or(Language::LinkerInput, |&(language, _)| language)
    }

    /// The language that `-x NAME` forces, if any.
    pub fn named(name: &str) -> Option<Language> {
        match name {
            "none" => None,
            "ir" => Some(Language::Ir),
            "assembler" | "assembler-with-cpp" => Some(Language::Assembly),
            _ if name.contains("header") => Some(Language::Header),
            _ if name.contains("c++") => Some(Language::Cxx),
            _ => Some(Language::OtherSource),
        }
    }
}

/// Whether the file is named like an ordinary translation unit, and not like a header or a module.
pub fn is_c_or_cxx_source(file: &Path) -> bool {
    let extension = extension(file.as_os_str());
    C_SOURCES.contains(&extension) || CXX_SOURCES.contains(&extension)
}

/// The `-x` name that makes `clang++` treat this file as `clang` does, if the two differ.
pub fn c_name(file: &OsStr) -> Option<&'static str> {
    C_EXTENSIONS.iter().find(|(known, _)| *known == extension(file)).map(|&(_, name)| name)
}

fn extension(file: &OsStr) -> &str {
    Path::new(file).extension().and_then(OsStr::to_str).unwrap_or_default()
}
