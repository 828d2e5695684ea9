//! What the model holds and SARIF has no field for. Each is the `coretrace` property of its object.

use serde::{Deserialize, Serialize};

use crate::{Output, ToolKind};

/// The version of these properties. It goes up when a field is removed or changes its meaning.
pub const VERSION: u64 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfLog {
    pub version: u64,
    pub skipped_tools: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfRun {
    pub kind: ToolKind,
    pub has_unlisted_rules: bool,
    /// A checked run can have failures and still claim a successful execution.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_failures: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uninterpreted_output: Option<Vec<Output>>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct OfFailure {
    pub reason: String,
    pub details: Vec<String>,
}

/// What a result's location shows only because code scanning requires one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StandIn {
    Line,
    File,
}
