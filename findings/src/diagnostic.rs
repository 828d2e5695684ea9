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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// Absolute, without `.` or `..`.
    pub file: PathBuf,
    /// From 1; 0 when unknown.
    pub line: u32,
    /// In bytes, from 1; 0 when unknown.
    pub column: u32,
}

/// Another place that explains a finding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Related {
    pub location: Location,
    pub message: String,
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
}

/// A built-in rule, as `list-rules`, `explain` and SARIF describe it.
#[derive(Debug)]
pub struct RuleInfo {
    pub id: &'static str,
    pub severity: Severity,
    pub cwe: Option<u32>,
    /// One line.
    pub summary: &'static str,
    /// Markdown that reads well as plain text.
    pub explanation: &'static str,
}
