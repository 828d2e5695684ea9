//! What one tool is asked to do, and the help that it gets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use coretrace_analyzer::Headers;
use coretrace_analyzer::input::Unit;
use coretrace_findings::{Folders, ToolRun};
use rayon::prelude::*;

use super::Parse;
use crate::config::{Policy, ToolConfig};

/// A callback that is told how many pieces of work are done, and how many are planned so far.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub struct Job<'a> {
    pub name: &'a str,
    pub folders: &'a Folders,
    pub policy: &'a Policy,
    pub settings: &'a ToolConfig,
    /// The C and C++ inputs that the tool reads. A file has a unit for each way it is compiled.
    pub units: Vec<Unit>,
    /// The Python inputs, if it reads Python.
    pub scripts: Vec<PathBuf>,
    pub headers: Headers,
    /// The tool's executable, which is empty for a built-in tool.
    pub program: PathBuf,
    pub tally: &'a Tally<'a>,
    pub parse: Arc<Parse>,
    /// The ids of the rules of which the baseline has entries.
    pub rules_in_baseline: BTreeSet<String>,
}

impl Job<'_> {
    /// Lists every input file once.
    pub fn files(&self) -> Vec<&Path> {
        let of_units = self.units.iter().map(|unit| &unit.file);
        let mut files: Vec<_> = of_units.chain(&self.scripts).map(PathBuf::as_path).collect();
        files.dedup();
        files
    }

    /// Works on the items in parallel, within `--jobs`, and joins the results in their order.
    pub fn each<T: Sync>(&self, items: &[T], work: impl Fn(&T) -> ToolRun + Sync) -> ToolRun {
        self.tally.add(0, items.len());
        let counted = |item| {
            let part = work(item);
            self.tally.add(1, 0);
            part
        };
        let parts: Vec<_> = items.par_iter().with_max_len(1).map(counted).collect();
        parts.into_iter().reduce(join).unwrap_or_default()
    }
}

pub fn join(mut whole: ToolRun, part: ToolRun) -> ToolRun {
    whole.version = whole.version.or(part.version);
    for rule in part.rules {
        if whole.rules.iter().all(|known| known.id != rule.id) {
            whole.rules.push(rule);
        }
    }
    whole.findings.extend(part.findings);
    whole.failures.extend(part.failures);
    whole.covered_files.extend(part.covered_files);
    whole.warnings.extend(part.warnings);
    whole.output.extend(part.output);
    whole.units += part.units;
    whole.has_unlisted_rules |= part.has_unlisted_rules;
    whole.is_uninterpreted |= part.is_uninterpreted;
    whole
}

/// Counts the work of all tools together.
pub struct Tally<'a> {
    progress: Progress<'a>,
    counts: Mutex<(usize, usize)>,
}

impl<'a> Tally<'a> {
    pub fn new(progress: Progress<'a>) -> Tally<'a> {
        Tally { progress, counts: Mutex::default() }
    }

    pub fn add(&self, done: usize, planned: usize) {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        *counts = (counts.0 + done, counts.1 + planned);
        (self.progress)(counts.0, counts.1);
    }
}
