//! The inputs of a report's verdict, besides its findings.

use serde::{Deserialize, Serialize};

use crate::Severity;

/// The least severity that fails the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    Error,
    Warning,
    None,
}

impl FailOn {
    pub fn includes(self, severity: Severity) -> bool {
        match self {
            FailOn::Error => severity >= Severity::Error,
            FailOn::Warning => severity >= Severity::Warning,
            FailOn::None => false,
        }
    }
}

/// How a report differs from the baseline as it was before the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub new: usize,
    pub known: usize,
    pub fixed: usize,
    /// The known findings whose entries are from version 1, and would also accept their neighbours.
    pub broad: usize,
    /// What became of the update, if one was asked for.
    pub update: Option<Update>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Written {
        entries: usize,
    },
    /// The baseline was left alone, because an incomplete run would record too little.
    Withheld,
}
