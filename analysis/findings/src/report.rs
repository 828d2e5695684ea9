//! All that one run of some tools came to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::source::Sources;
use crate::{Cause, Comparison, Diagnostic, FailOn, Folders, Location, Related, Rule, StackUse};

pub struct Report {
    /// The runs are sorted by the names of their tools.
    pub runs: Vec<ToolRun>,
    /// The members of a chosen group that are not installed. They do not make a report incomplete.
    pub skipped_tools: Vec<String>,
    pub folders: Folders,
    pub fail_on: FailOn,
    /// How the findings differ from the baseline, once one has been compared.
    pub comparison: Option<Comparison>,
}

#[derive(Default)]
pub struct ToolRun {
    pub tool: String,
    pub version: Option<String>,
    pub kind: ToolKind,
    /// The rules that were enabled.
    pub rules: Vec<Rule>,
    /// The tool does not say which rules were on, so a baseline takes it that all were.
    pub has_unlisted_rules: bool,
    /// A report keeps the findings sorted.
    pub findings: Vec<Finding>,
    pub failures: Vec<Failure>,
    /// The run has failures, and a finding that ended a process explains each.
    pub has_only_crashed: bool,
    /// These are about the tool itself, and are no reason to fail. Only the summary shows them.
    pub warnings: Vec<String>,
    /// The files in which a finding would have been reported.
    pub covered_files: BTreeSet<PathBuf>,
    /// How many units there were, including those that failed. A checked run counts its processes.
    pub units: usize,
    /// How many units came from the cache, if there is one. Only the summary shows it, as a report
    /// must not depend on a cache.
    pub cached_units: Option<usize>,
    /// What the tool printed. Reports hold it only if it is uninterpreted.
    pub output: Vec<Output>,
    /// Nothing turned the output into findings, so having none says nothing: the run is incomplete.
    pub is_uninterpreted: bool,
    pub stack_use: Option<StackUse>,
    /// The run was put together from logs, which may come from other machines.
    pub is_merged: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    #[default]
    Static,
    /// The tool watched the program run, so its findings confirm static ones.
    Checked,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Output {
    pub stream: Stream,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A [`Diagnostic`], with what the baseline needs and says about it.
pub struct Finding {
    pub diagnostic: Diagnostic,
    /// Whether the baseline lists the finding, or `None` without a baseline.
    pub standing: Option<Standing>,
    /// What a version 1 baseline would list for it, where that is something else.
    pub former_identities: BTreeSet<FormerIdentity>,
    /// The causes that make the finding new, if the baseline lists it with other causes.
    pub(crate) new_causes: Vec<Cause>,
    /// The code at its places as it was where the finding was made, if a log says.
    pub(crate) contexts: BTreeMap<Location, Context>,
}

/// Version 1 took several of today's run-time findings for one, and put that elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FormerIdentity {
    pub location: Location,
    pub function: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    New,
    Known,
}

/// Work that was not done, which makes a report incomplete.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    /// The unit that was not analyzed; `None` if the tool failed as a whole.
    pub file: Option<PathBuf>,
    /// Follows the file's name, as "does not compile" does. Without a file it stands alone.
    pub reason: String,
    /// What the tool said.
    pub details: Vec<String>,
}

impl Report {
    /// Puts the runs and their findings in order.
    pub fn new(mut runs: Vec<ToolRun>, folders: Folders, fail_on: FailOn) -> Report {
        runs.sort_by(|a, b| a.tool.cmp(&b.tool));
        for run in &mut runs {
            run.findings.sort_by(|a, b| a.diagnostic.cmp(&b.diagnostic));
        }
        Report { runs, skipped_tools: Vec::new(), folders, fail_on, comparison: None }
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.runs.iter().flat_map(|run| &run.findings)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.runs.iter().flat_map(|run| &run.failures)
    }

    pub fn is_complete(&self) -> bool {
        self.runs.iter().all(ToolRun::is_complete)
    }

    pub fn failed_tools(&self) -> Vec<&str> {
        self.tools_where(|run| !run.failures.is_empty())
    }

    pub fn uninterpreted_tools(&self) -> Vec<&str> {
        self.tools_where(|run| run.is_uninterpreted)
    }

    pub(crate) fn is_merged(&self) -> bool {
        self.runs.iter().any(|run| run.is_merged)
    }

    /// The source files that may be quoted. A log from elsewhere can name any file, so a merged
    /// report gets none from outside the project.
    pub(crate) fn sources(&self) -> Sources {
        if self.is_merged() {
            Sources::confined_to(self.folders.base.clone())
        } else {
            Sources::default()
        }
    }

    fn tools_where(&self, holds: fn(&ToolRun) -> bool) -> Vec<&str> {
        self.runs.iter().filter(|run| holds(run)).map(|run| run.tool.as_str()).collect()
    }
}

impl ToolRun {
    pub(crate) fn is_complete(&self) -> bool {
        self.failures.is_empty() && !self.is_uninterpreted
    }

    pub(crate) fn has_rule(&self, id: &str) -> bool {
        self.rules.iter().any(|rule| rule.id == id)
    }
}

impl Failure {
    /// The file, as `name` spells it, and the reason.
    pub(crate) fn heading(&self, name: impl Fn(&PathBuf) -> String) -> String {
        match &self.file {
            Some(file) => format!("{} {}", name(file), self.reason),
            None => self.reason.clone(),
        }
    }
}

impl Finding {
    pub fn is_known(&self) -> bool {
        self.standing == Some(Standing::Known)
    }

    /// The code at one of its places, from the log that it was read from or else from the sources.
    pub(crate) fn context_at(&self, place: &Location, sources: &mut Sources) -> Context {
        self.contexts.get(place).cloned().unwrap_or_else(|| Context::at(place, sources))
    }

    /// Makes a note at each cause that makes a listed finding new.
    pub(crate) fn new_cause_notes(&self) -> impl Iterator<Item = Related> {
        self.new_causes.iter().map(|cause| Related {
            location: cause.location.clone(),
            message: format!("the baseline does not list this cause, in '{}'", cause.function),
        })
    }

    /// Takes in what another report of the same finding adds. Its notes and stacks are dropped.
    pub fn absorb(&mut self, other: &Finding) {
        self.diagnostic.add_causes(other.diagnostic.causes.iter().cloned());
        if self.diagnostic.path.is_empty() {
            self.diagnostic.path.clone_from(&other.diagnostic.path);
        }
        if self.diagnostic.fix.is_none() {
            self.diagnostic.fix.clone_from(&other.diagnostic.fix);
        }
        self.former_identities.extend(other.former_identities.iter().cloned());
        self.new_causes.extend(other.new_causes.iter().cloned());
        self.new_causes.sort();
        self.new_causes.dedup();
        for (place, context) in &other.contexts {
            self.contexts.entry(place.clone()).or_insert_with(|| context.clone());
        }
    }
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Finding {
        Finding {
            diagnostic,
            standing: None,
            former_identities: BTreeSet::new(),
            new_causes: Vec::new(),
            contexts: BTreeMap::new(),
        }
    }
}
