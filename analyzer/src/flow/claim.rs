//! What a path knows about the values that it has tested.

use std::collections::BTreeSet;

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

#[derive(Clone, Default)]
pub struct Knowledge(BTreeSet<Claim>);

impl Knowledge {
    pub fn contradicts(&self, Claim { subject, bound }: Claim) -> bool {
        let known = self.0.range(Claim { subject, bound: Is(i64::MIN) }..);
        known.take_while(|known| known.subject == subject).any(|known| known.bound.excludes(bound))
    }

    /// It replaces what it contradicts.
    pub fn add(&mut self, claim: Claim) {
        if self.contradicts(claim) {
            self.forget(claim.subject);
        }
        self.0.insert(claim);
        // The sign should outlast a merge with another value, as of two error codes.
        if let Is(value) = claim.bound {
            let signs =
                [Bound::TRUE, Below(0), AtLeast(0)].into_iter().filter(|sign| sign.admits(value));
            self.0.extend(signs.map(|bound| Claim { bound, ..claim }));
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
