//! Findings that a project has accepted, so that only new ones fail its gate.

mod coverage;
mod entry;
mod file;
mod matching;

use std::path::Path;

use anyhow::Result;

use crate::Report;
use crate::source::Sources;
use coverage::Coverage;
pub(crate) use entry::{Context, Entry};

#[derive(Default)]
pub struct Baseline {
    entries: Vec<Entry>,
}

/// How a report differs from the baseline as it was before the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub new: usize,
    pub known: usize,
    pub fixed: usize,
    /// `None` if none was asked for.
    pub update: Option<Update>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Written {
        entries: usize,
    },
    /// An incomplete run would record too little.
    Withheld,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline> {
        Ok(Baseline { entries: file::read(path)? })
    }

    /// Marks each finding as new or known.
    pub fn compare(&self, report: &mut Report) {
        report.comparison = Some(self.mark(report).0);
    }

    /// Compares, and then writes to `path` the baseline that accepts `report`.
    pub fn update(&self, report: &mut Report, path: &Path) -> Result<()> {
        let (comparison, entries) = self.mark(report);
        let update = if report.is_complete() {
            let update = Update::Written { entries: entries.len() };
            file::write(path, entries)?;
            update
        } else {
            Update::Withheld
        };
        report.comparison = Some(Comparison { update: Some(update), ..comparison });
        Ok(())
    }

    /// Also returns the entries of the next baseline: the report's, and those it cannot judge.
    fn mark(&self, report: &mut Report) -> (Comparison, Vec<Entry>) {
        let mut sources = Sources::of(report);
        let mut current = Vec::new();
        for run in &report.runs {
            let entry = |finding| Entry::new(finding, run, &report.folders, &mut sources);
            current.extend(run.findings.iter().map(entry));
        }
        let matching::Outcome { standings, unmatched } = matching::pair(&current, &self.entries);

        let findings = report.runs.iter_mut().flat_map(|run| &mut run.findings);
        findings.zip(&standings).for_each(|(finding, &standing)| finding.standing = Some(standing));
        let results = report.results();
        let known = results.iter().filter(|result| result.is_known()).count();

        let coverage = Coverage::of(report);
        let (fixed, unjudged): (Vec<_>, Vec<_>) =
            unmatched.into_iter().partition(|entry| coverage.includes(entry, &mut sources));
        let comparison =
            Comparison { new: results.len() - known, known, fixed: fixed.len(), update: None };
        current.extend(unjudged.into_iter().cloned());
        (comparison, current)
    }
}
