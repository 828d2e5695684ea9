//! Whether a run's silence about an entry means that it is fixed.

use std::collections::HashSet;
use std::iter;
use std::path::Path;

use super::entry::{self, Entry};
use crate::{Report, ToolRun};

pub struct Coverage<'a> {
    base: &'a Path,
    /// Each with its covered files, named as entries name them.
    runs: Vec<(&'a ToolRun, HashSet<String>)>,
}

impl<'a> Coverage<'a> {
    pub fn of(report: &'a Report) -> Coverage<'a> {
        let files = |run: &ToolRun| {
            run.covered_files.iter().map(|file| entry::name(file, &report.folders)).collect()
        };
        let runs = report.runs.iter().map(|run| (run, files(run))).collect();
        Coverage { base: &report.folders.base, runs }
    }

    pub fn includes(&self, entry: &Entry) -> bool {
        let is_gone = |file| self.base.join(file).try_exists().is_ok_and(|exists| !exists);
        let files = || iter::once(&entry.file).chain(&entry.other_files);
        self.runs.iter().any(|(run, covered)| {
            run.tool == entry.tool
                && (run.has_unlisted_rules || run.rules.iter().any(|rule| rule.id == entry.rule))
                && (files().all(|file| covered.contains(file)) || files().any(is_gone))
        })
    }
}
