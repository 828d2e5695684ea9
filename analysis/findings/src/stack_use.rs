//! How much stack a program needs, for reports to show beside the findings.

use crate::Location;

pub struct StackUse {
    pub limit: u64,
    /// The call paths, the deepest first.
    pub paths: Vec<DeepPath>,
    pub listing: Listing,
}

/// Where a text report has the tool's output, which lists every function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Omitted,
    BeforeFindings,
    /// The output has the findings too, in a form that other text would spoil.
    Alone,
}

pub struct DeepPath {
    pub bytes: u64,
    /// What makes the figure a lower bound, if anything does.
    pub gaps: Vec<&'static str>,
    /// Outermost first; never empty.
    pub steps: Vec<PathStep>,
}

pub struct PathStep {
    pub function: String,
    pub location: Option<Location>,
    /// 0 if it leaves by a tail call.
    pub bytes: u64,
}

impl DeepPath {
    pub fn figure(&self) -> String {
        match self.gaps[..] {
            [] => format!("{} bytes", self.bytes),
            _ => format!("{} bytes or more ({})", self.bytes, self.gaps.join(", ")),
        }
    }
}
