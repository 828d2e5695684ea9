//! What a path knows about the values that it has tested.

use serde::{Deserialize, Serialize};

/// The number of an expression that branches test.
pub type Subject = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Claim {
    pub subject: Subject,
    pub bound: Bound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Bound {
    Is(i64),
    IsNot(i64),
    Below(i64),
    AtLeast(i64),
}

use Bound::*;

impl Bound {
    pub const FALSE: Bound = Is(0);
    pub const TRUE: Bound = IsNot(0);

    pub fn opposite(self) -> Bound {
        match self {
            Is(value) => IsNot(value),
            IsNot(value) => Is(value),
            Below(value) => AtLeast(value),
            AtLeast(value) => Below(value),
        }
    }

    pub fn admits(self, value: i64) -> bool {
        match self {
            Is(other) => value == other,
            Below(limit) => value < limit,
            IsNot(_) | AtLeast(_) => !self.opposite().admits(value),
        }
    }

    fn excludes(self, other: Bound) -> bool {
        match (self, other) {
            (Is(value), bound) | (bound, Is(value)) => !bound.admits(value),
            (Below(high), AtLeast(low)) | (AtLeast(low), Below(high)) => high <= low,
            _ => false,
        }
    }
}

/// Each arm of a chain of `else if` knows of all before it, and each block keeps a copy.
const MAX_CLAIMS: usize = 128;

/// The oldest claim first.
#[derive(Clone, Default)]
pub struct Knowledge(Vec<Claim>);

impl Knowledge {
    pub fn contradicts(&self, Claim { subject, bound }: Claim) -> bool {
        self.0.iter().any(|known| known.subject == subject && known.bound.excludes(bound))
    }

    /// It replaces what it contradicts.
    pub fn add(&mut self, claim: Claim) {
        if self.contradicts(claim) {
            self.forget(claim.subject);
        }
        self.remember(claim);
        // The sign should outlast a merge with another value, as of two error codes.
        if let Is(value) = claim.bound {
            let signs =
                [Bound::TRUE, Below(0), AtLeast(0)].into_iter().filter(|sign| sign.admits(value));
            signs.for_each(|bound| self.remember(Claim { bound, ..claim }));
        }
    }

    /// A long chain's middle goes first. The tests around it are older, and those in an arm newer.
    fn remember(&mut self, claim: Claim) {
        if !self.0.contains(&claim) {
            if self.0.len() == MAX_CLAIMS {
                self.0.remove(MAX_CLAIMS / 2);
            }
            self.0.push(claim);
        }
    }

    pub fn forget(&mut self, subject: Subject) {
        self.0.retain(|known| known.subject != subject);
    }

    /// Returns whether anything was lost.
    pub fn keep_common(&mut self, other: &Knowledge) -> bool {
        let before = self.0.len();
        self.0.retain(|&claim| other.contradicts(Claim { bound: claim.bound.opposite(), ..claim }));
        self.0.len() < before
    }
}

#[test]
fn bounds_exclude_each_other_only_if_no_value_meets_both() {
    let bounds: Vec<_> = (-2..=2).flat_map(|n| [Is(n), IsNot(n), Below(n), AtLeast(n)]).collect();
    for (&a, &b) in bounds.iter().flat_map(|a| bounds.iter().map(move |b| (a, b))) {
        let can_meet = (-5..=5).any(|value| a.admits(value) && b.admits(value));
        assert_eq!(a.excludes(b), !can_meet, "{a:?} and {b:?}");
    }
}
