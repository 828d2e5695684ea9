//! The tools that an analysis can run. Adding one takes a file here, and a row in [`registry`].

mod clang_tidy;
mod cppcheck;
mod defined;
mod dynamic;
mod external;
mod flawfinder;
mod ikos;
mod job;
mod models;
mod parse;
mod preprocessor;
mod python;
mod registry;
mod rules;
mod stack_depth;
#[cfg(test)]
mod tests;
mod tscancode;

use anyhow::Result;
use coretrace_findings::ToolRun;

use crate::config::Language;
pub use job::{Job, Progress, Tally};
pub use parse::{Parse, WORKER};
pub use preprocessor::Preprocessor;
pub use registry::{descriptors, instantiate, locate};

/// A tool holds the options that only it has. What all tools share arrives in the [`Job`].
pub trait Tool: Sync {
    fn languages(&self) -> &[Language] {
        &[Language::C, Language::Cxx]
    }

    /// Whether choosing the tool's group runs it. If not, it runs only when it is invoked by name.
    fn runs_with_group(&self) -> bool {
        true
    }

    /// What its executable may be called on `PATH` besides the tool's name, best first.
    fn other_program_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Adds what the tool wants of the static analyzer, before any tool runs.
    fn join(&self, _parse: &mut Parse) -> Result<()> {
        Ok(())
    }

    /// A failure of the tool belongs in the result, which makes the run incomplete. An error stops
    /// the whole analysis. The caller fills in the tool's name.
    fn run(&self, job: &Job) -> Result<ToolRun>;
}
