//! Whether a run's silence about an entry means that it is fixed.

use std::collections::HashSet;
use std::iter;
use std::path::Path;

use super::entry::{self, Cause, Entry};
use crate::context::Context;
use crate::source::Sources;
use crate::{Report, ToolKind, ToolRun};

pub struct Coverage<'a> {
    base: &'a Path,
    /// Logs can be merged far from their sources, where a missing file means nothing.
    has_sources: bool,
    /// The report's runs, each with its covered files, named as entries name them.
    runs: Vec<(&'a ToolRun, HashSet<String>)>,
}

impl<'a> Coverage<'a> {
    pub fn of(report: &'a Report) -> Coverage<'a> {
        let base = &report.folders.base;
        let files = |run: &ToolRun| {
            run.covered_files.iter().map(|file| entry::name(file, &report.folders)).collect()
        };
        let has_a_say = |run: &&ToolRun| {
            !run.is_uninterpreted && run.failures.iter().all(|failure| failure.file.is_some())
        };
        let runs = report.runs.iter().filter(has_a_say).map(|run| (run, files(run))).collect();
        let mut covered = report.runs.iter().flat_map(|run| &run.covered_files);
        let has_sources =
            !report.is_merged() || covered.any(|file| file.starts_with(base) && file.exists());
        Coverage { base, has_sources, runs }
    }

    pub fn includes(&self, entry: &Entry, sources: &mut Sources) -> bool {
        let files = Vec::from_iter(iter::once(&entry.file).chain(&entry.other_files));
        self.includes_line(entry, &files, &entry.context, sources)
    }

    pub fn includes_cause(&self, entry: &Entry, cause: &Cause, sources: &mut Sources) -> bool {
        self.includes_line(entry, &[&cause.file], &cause.context, sources)
    }

    /// `line` is in the first of the `files`, all of which a run needs to repeat it.
    fn includes_line(
        &self,
        entry: &Entry,
        files: &[&String],
        line: &Context,
        sources: &mut Sources,
    ) -> bool {
        let is_gone =
            |file| self.has_sources && self.base.join(file).try_exists().is_ok_and(|it| !it);
        let mut runs = self.runs.iter().filter(|(run, _)| {
            run.tool == entry.tool && (run.has_unlisted_rules || run.has_rule(&entry.rule))
        });
        runs.any(|(run, covered)| {
            files.iter().all(|&file| covered.contains(file))
                || files.iter().any(is_gone)
                // A run need not enter a file to know that it cannot hit a line that is gone.
                || run.kind == ToolKind::Checked && line.has_left(&self.base.join(files[0]), sources)
        })
    }
}
