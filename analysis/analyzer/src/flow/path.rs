//! What an analysis can ask of the path that it is on.

use super::path_condition::{self, PathCondition, RESULT};
use super::range::Range;
use super::trace::{Label, Point, Trace};

#[derive(Clone, Default)]
pub struct Path {
    pub(super) condition: PathCondition,
    pub(super) trace: Trace,
    pub(super) has_ended: bool,
}

impl Path {
    pub fn trace(&self) -> Trace {
        self.trace.clone()
    }

    /// Adds a step of the analysis's own to the trace.
    pub fn mark(&mut self, at: impl Into<Point>, text: &'static str) {
        self.trace.push(at.into(), Label::Mark(text));
    }

    /// Says that no run can get here.
    pub fn end(&mut self) {
        self.has_ended = true;
    }

    /// False if the path took a branch that what was lost in a merge might have ruled out.
    pub fn is_exact(&self) -> bool {
        !self.condition.is_approximate
    }

    /// What the function returns. It is known from [`Action::Return`](super::Action::Return) on.
    pub fn result(&self) -> Range {
        self.condition.range(RESULT)
    }

    /// The arguments with which the function takes this path.
    pub fn parameter(&self, index: usize) -> Range {
        self.condition.range(path_condition::parameter(index))
    }
}
