//! All that one run of some tools came to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::baseline::Comparison;
use crate::{Diagnostic, FailOn, Folders, RuleInfo};

pub struct Report {
    /// In the order of the tools' names.
    pub runs: Vec<ToolRun>,
    pub folders: Folders,
    pub fail_on: FailOn,
    /// Set by [`Baseline::compare`](crate::baseline::Baseline::compare).
    pub comparison: Option<Comparison>,
}

#[derive(Default)]
pub struct ToolRun {
    pub tool: String,
    pub version: Option<String>,
    /// Those that were on.
    pub rules: Vec<&'static RuleInfo>,
    /// Sorted.
    pub findings: Vec<Finding>,
    pub failures: Vec<Failure>,
    /// The files in which a finding would have been reported.
    pub covered_files: BTreeSet<PathBuf>,
    /// With those that failed.
    pub units: usize,
    /// `None` without a cache. Only the summary shows it, as a report must not depend on a cache.
    pub cached_units: Option<usize>,
}

pub struct Finding {
    pub diagnostic: Diagnostic,
    /// `None` without a baseline.
    pub standing: Option<Standing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    New,
    Known,
}

/// A unit that was not analyzed.
pub struct Failure {
    pub file: PathBuf,
    /// Follows the file's name: "does not compile".
    pub reason: String,
    /// What the tool said.
    pub details: Vec<String>,
}

impl Report {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.runs.iter().flat_map(|run| &run.findings)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.runs.iter().flat_map(|run| &run.failures)
    }

    pub fn is_complete(&self) -> bool {
        self.failures().next().is_none()
    }
}

impl Finding {
    pub fn is_known(&self) -> bool {
        self.standing == Some(Standing::Known)
    }
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Finding {
        Finding { diagnostic, standing: None }
    }
}
