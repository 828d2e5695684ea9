//! What a tool found, and where.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Severity::Info => "info",
            Severity::Warning => "warning",
            Severity::Error => "error",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The path is absolute and has no `.` or `..`. It is empty when unknown.
    pub file: PathBuf,
    /// Lines count from 1, and 0 means unknown.
    pub line: u32,
    /// Columns count bytes from 1, and 0 means unknown.
    pub column: u32,
}

impl Location {
    pub(crate) fn is_known(&self) -> bool {
        !self.file.as_os_str().is_empty()
    }
}

/// Another place that explains a finding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Related {
    pub location: Location,
    pub message: String,
}

/// The calls that led to something, innermost first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stack {
    /// What happened there: "allocated".
    pub label: String,
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// Holds no address, so that equal runs give equal reports.
    pub function: String,
    pub location: Option<Location>,
}

/// One of the places that lead to a finding, each of which is a bug to accept or fix by itself: an
/// exit that loses a resource, a function that takes part in a lock cycle, or a call that a run made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cause {
    pub location: Location,
    pub function: String,
}

/// A change to the source that removes a finding and keeps the program's behaviour.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fix {
    pub description: String,
    /// They must be made together.
    pub edits: Vec<Edit>,
    /// BLAKE3 of the one file that they change, as it was analyzed. A fix from a log has none, and
    /// is never applied.
    pub digest: Option<[u8; 32]>,
}

/// Replaces the text from `start` up to `end`, which is in the same file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edit {
    pub start: Location,
    pub end: Location,
    pub text: String,
}

/// The order of the fields is the order of a report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    pub tool: String,
    pub location: Location,
    pub rule_id: String,
    pub severity: Severity,
    /// Holds no line number or path, so that it outlives edits elsewhere.
    pub message: String,
    pub cwe: Option<u32>,
    /// The enclosing function, where the tool knows it.
    pub function: Option<String>,
    pub related: Vec<Related>,
    pub stacks: Vec<Stack>,
    /// The causes are sorted. The list is empty if the tool does not tell them apart.
    pub causes: Vec<Cause>,
    /// The steps that lead to it, in the order of execution.
    pub path: Vec<Related>,
    pub fix: Option<Fix>,
}

impl Diagnostic {
    /// The instantiations of a template have many names for one place, which counts once.
    pub fn add_causes(&mut self, more: impl IntoIterator<Item = Cause>) {
        self.causes.extend(more);
        self.causes.sort();
        self.causes.dedup_by(|a, b| a == b || a.location == b.location && a.location.line > 0);
    }

    pub(crate) fn place(&self) -> Option<&Location> {
        self.location.is_known().then_some(&self.location)
    }
}

/// A built-in rule, as `list-rules`, `explain` and SARIF describe it.
#[derive(Debug)]
pub struct RuleInfo {
    pub id: &'static str,
    pub severity: Severity,
    pub cwe: Option<u32>,
    /// What the rule finds, in one line.
    pub summary: &'static str,
    /// Markdown that reads well as plain text.
    pub explanation: &'static str,
}

/// A rule of any tool. Texts that the tool does not give are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: String,
    pub severity: Severity,
    pub cwe: Option<u32>,
    pub summary: String,
    pub explanation: String,
}

impl From<&RuleInfo> for Rule {
    fn from(&RuleInfo { id, severity, cwe, summary, explanation }: &RuleInfo) -> Rule {
        let [id, summary, explanation] = [id, summary, explanation].map(str::to_owned);
        Rule { id, severity, cwe, summary, explanation }
    }
}
