//! What became of a file's accesses, for `--ct-stats`.

use std::fmt;

/// Each access counts once. In a loop that was copied, that is in the copy.
#[derive(Default)]
pub struct Stats {
    /// In bounds of a variable.
    pub proven: usize,
    /// Cleared by the test of another access.
    pub merged: usize,
    /// Cleared by one test before their loop.
    pub hoisted: usize,
    /// With a test of their own.
    pub left: usize,
}

impl Stats {
    pub fn add(&mut self, other: Stats) {
        self.proven += other.proven;
        self.merged += other.merged;
        self.hoisted += other.hoisted;
        self.left += other.left;
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stats { proven, merged, hoisted, left } = self;
        let all = proven + merged + hoisted + left;
        write!(f, "accesses={all} proven={proven} merged={merged} hoisted={hoisted} left={left}")
    }
}
