//! The facts about tools that validating a config needs. The tools themselves are a layer above.

use std::path::Path;

use coretrace_analyzer::input::Unit;

/// A tool that needs no definition in the config file.
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub name: &'static str,
    pub group: Group,
    /// Whether the tool is part of this program, so that there is no executable to find.
    pub is_built_in: bool,
}

impl Descriptor {
    pub const fn built_in(name: &'static str, group: Group) -> Descriptor {
        Descriptor { name, group, is_built_in: true }
    }

    pub const fn external(name: &'static str) -> Descriptor {
        Descriptor { name, group: Group::Static, is_built_in: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Static,
    /// The tool builds the inputs and runs them.
    Dynamic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Python,
}

impl Language {
    pub const ALL: [Language; 3] = [Language::C, Language::Cxx, Language::Python];

    /// The name of the language in a config file.
    pub fn key(self) -> &'static str {
        match self {
            Language::C => "c",
            Language::Cxx => "c++",
            Language::Python => "python",
        }
    }

    pub fn of_unit(unit: &Unit) -> Language {
        if unit.flags.iter().any(|flag| flag == "-xc++") { Language::Cxx } else { Language::C }
    }

    pub fn is_python(file: &Path) -> bool {
        file.extension().is_some_and(|extension| extension == "py")
    }
}
