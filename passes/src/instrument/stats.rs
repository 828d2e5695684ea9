//! What became of a file's accesses, for `--ct-stats`.

use std::fmt;

/// Each access counts once. In a loop that was copied, that is in the copy.
#[derive(Default)]
pub struct Stats {
    /// Accesses that are in bounds of a variable.
    pub proven: usize,
    /// Accesses that the check of another access clears.
    pub merged: usize,
    /// Accesses that one check in their loop's preheader clears.
    pub hoisted: usize,
    /// Accesses with a check of their own.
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
