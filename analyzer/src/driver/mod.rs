//! Analyzes many units: in parallel, each in a process of its own, through the cache.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use coretrace_findings::Diagnostic;

use crate::Globs;
use crate::input::Unit;
use crate::rules::Rule;

pub struct Options {
    pub rules: Vec<&'static Rule>,
    pub header_filter: Globs,
    pub full_parse: bool,
    /// 0 for one per core.
    pub jobs: usize,
    pub cache_dir: Option<PathBuf>,
    /// For each unit.
    pub timeout: Option<Duration>,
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
pub struct Failure {
    pub file: PathBuf,
    /// Follows the file's name: "does not compile", "crashed libclang (SIGSEGV)".
    pub reason: String,
    /// The compiler's errors.
    pub details: Vec<String>,
}

/// Fails only if nothing can be analyzed: there is no libclang, say.
pub fn analyze(_units: &[Unit], _options: &Options, _on_unit_done: &(dyn Fn(&Unit) + Sync)) -> Result<Analysis> {
    todo!()
}

/// The worker's whole job: a task comes on standard input, and its result goes to standard output.
pub fn serve_one_unit() -> Result<()> {
    todo!()
}
