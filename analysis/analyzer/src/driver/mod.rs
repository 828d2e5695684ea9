//! Analyzes many units: in parallel, each in a process of its own, through the cache.

mod cache;
mod file_view;
mod libclang;
mod parallel;
mod prelude;
mod protocol;
mod rejected_flags;
mod session;
mod supervisor;
mod worker;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use coretrace_findings::{Diagnostic, Suppressions};

pub use crate::examine::Examined;
use crate::input::{Unit, path};
use crate::project::Project;
use crate::rules::Rule;
use crate::scope::Scope;
use crate::{Headers, Models};
pub use cache::Cache;
use session::{Outcome, Session};
pub use session::{arguments, obstacle};
pub use worker::serve_one_unit;

pub struct Options {
    pub rules: Vec<&'static Rule>,
    pub headers: Headers,
    pub models: Models,
    pub full_parse: bool,
    /// 0 for one per core.
    pub jobs: usize,
    pub cache_dir: Option<PathBuf>,
    /// The time that each unit may take.
    pub timeout: Option<Duration>,
    /// Gives the folder for temporary files. It is asked only when one is needed.
    pub scratch_root: fn() -> io::Result<PathBuf>,
    /// A program and its arguments. It must call [`serve_one_unit`].
    pub worker: Vec<OsString>,
}

pub struct Analysis {
    /// Sorted, each once, and without the suppressed ones.
    pub diagnostics: Vec<Diagnostic>,
    /// Sorted by file.
    pub failures: Vec<Failure>,
    /// The files in which a finding would have been reported.
    pub covered_files: BTreeSet<PathBuf>,
    pub cache_hits: usize,
}

/// A unit that was not analyzed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub file: PathBuf,
    /// Follows the file's name: "does not compile", "crashed libclang (SIGSEGV)".
    pub reason: String,
    /// The compiler's errors.
    pub details: Vec<String>,
}

/// Fails only if nothing can be analyzed: there is no libclang, say.
pub fn analyze(
    units: &[Unit],
    options: &Options,
    on_unit_done: &(dyn Fn(&Unit) + Sync),
) -> Result<Analysis> {
    options.headers.check()?;
    let session = Session::new(units, options)?;

    // A long unit that started last would leave the other cores idle.
    let mut queue: Vec<_> = units.iter().collect();
    queue.sort_by_cached_key(|unit| Reverse(unit.file.metadata().map_or(0, |file| file.len())));

    let mut project = Project::default();
    let mut files_read = BTreeSet::new();
    let mut failures = Vec::new();
    let mut cache_hits = 0;
    parallel::for_each(
        &queue,
        options.jobs,
        |unit| session.analyze(unit),
        |unit, outcome| {
            match outcome? {
                Outcome::Examined { examined, is_from_cache } => {
                    cache_hits += usize::from(is_from_cache);
                    project.add(examined.facts);
                    let own = examined.inputs.into_iter().filter(|input| !input.is_system);
                    files_read.extend(own.map(|input| input.path));
                }
                Outcome::Failed(failure) => failures.push(failure),
            }
            on_unit_done(unit);
            Ok(())
        },
    )?;

    failures.sort();
    let mut covered_files = files_read.iter().map(|file| path::normalize(file)).collect();
    let scope = Scope::of_units(units, &covered_files, &options.headers)?;
    covered_files.retain(|file| scope.contains(file));
    for failure in &failures {
        covered_files.remove(&failure.file);
    }
    let diagnostics = project.findings(&options.rules, &scope, &Suppressions::default());
    Ok(Analysis { diagnostics, failures, covered_files, cache_hits })
}
