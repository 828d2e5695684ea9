//! The tools that an analysis can run. Adding one is a file here, and a line in [`ALL`].

mod clang_tidy;
mod cppcheck;
mod defined;
mod dynamic;
mod external;
mod flawfinder;
mod ikos;
mod job;
mod modelled;
mod preprocessor;
mod python;
mod rules;
mod stack_depth;
#[cfg(test)]
mod tests;
mod tscancode;

use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_analyzer::input::Unit;
use coretrace_findings::ToolRun;

use crate::config::Config;
pub use job::{Job, Tally};
pub use preprocessor::Preprocessor;
pub use rules::WORKER;
pub use stack_depth::rules as stack_rules;

pub const ALL: &[&dyn Tool] = &[
    &rules::Rules,
    &stack_depth::StackAnalyzer,
    &clang_tidy::ClangTidy,
    &cppcheck::Cppcheck,
    &flawfinder::Flawfinder,
    &ikos::Ikos,
    &python::PythonAnalyzer,
    &tscancode::Tscancode,
    &dynamic::DynamicAnalysis,
];

/// Tools that clients of `ctrace` ask for. One that is not in [`ALL`] counts as not installed.
const EXPECTED: [&str; 1] = ["coretrace-concurrency-analyzer"];

pub trait Tool: Sync {
    fn name(&self) -> &str;

    /// Other names that select it, such as `dyn_tools_1`.
    fn aliases(&self) -> &[&str] {
        &[]
    }

    fn group(&self) -> Group {
        Group::Static
    }

    fn languages(&self) -> &[Language] {
        &[Language::C, Language::Cxx]
    }

    /// Whether it is a part of this program, with no executable to find.
    fn is_built_in(&self) -> bool {
        false
    }

    /// Whether it runs only if it is invoked, as when the config leaves it nothing to look for.
    fn is_idle(&self, _config: &Config) -> bool {
        false
    }

    /// What its executable may be called on `PATH`, best first.
    fn program_names(&self) -> Vec<String> {
        vec![self.name().to_owned()]
    }

    /// A failure of the tool belongs in the result, which makes the run incomplete. An error stops
    /// the whole analysis. The caller fills in the tool's name.
    fn run(&self, job: &Job) -> Result<ToolRun>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Static,
    /// Builds and runs the inputs.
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

    /// As a config file spells it.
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

/// Is told how many pieces of work are done, and of how many so far.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub fn find(name: &str) -> Option<&'static dyn Tool> {
    ALL.iter().copied().find(|tool| tool.name() == name || tool.aliases().contains(&name))
}

/// Those that need no definition in the config.
pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|tool| tool.name()).chain(EXPECTED)
}

/// The one of [`names`] that `name` stands for.
pub fn canonical(name: &str) -> Option<&'static str> {
    find(name).map(Tool::name).or_else(|| names().find(|known| *known == name))
}

/// The configured path, else a copy bundled with this program, else one on `PATH`.
pub fn locate(tool: &dyn Tool, configured: Option<&Path>) -> Option<PathBuf> {
    if let Some(path) = configured {
        return which::which(path).ok();
    }
    let own_file = std::env::current_exe().ok();
    let homes = own_file.iter().flat_map(|file| file.ancestors().skip(1).take(2));
    let bundled =
        homes.map(|home| home.join("libexec/coretrace").join(tool.name()).join(tool.name()));
    let mut candidates = bundled.chain(tool.program_names().into_iter().map(PathBuf::from));
    candidates.find_map(|candidate| which::which(candidate).ok())
}
