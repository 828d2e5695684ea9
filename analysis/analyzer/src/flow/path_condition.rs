//! Path conditions: the constraints that a path's branches put on the values that they test.

use serde::{Deserialize, Serialize};

/// The number of an expression that branches test.
pub type Subject = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Constraint {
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

/// Without a limit a chain of `else if` would take quadratic space, as each arm has a constraint
/// from every arm before it.
const MAX_CONSTRAINTS: usize = 128;

/// A conjunction of constraints, with the oldest first.
#[derive(Clone, Default)]
pub struct PathCondition(Vec<Constraint>);

impl PathCondition {
    pub fn contradicts(&self, Constraint { subject, bound }: Constraint) -> bool {
        self.0.iter().any(|known| known.subject == subject && known.bound.excludes(bound))
    }

    /// Adds `constraint`, and drops what was known of its subject if the two contradict each other.
    pub fn add(&mut self, constraint: Constraint) {
        if self.contradicts(constraint) {
            self.forget(constraint.subject);
        }
        self.remember(constraint);
        // Recording the sign too lets it survive a join with another value, such as a second
        // negative error code.
        if let Is(value) = constraint.bound {
            let signs =
                [Bound::TRUE, Below(0), AtLeast(0)].into_iter().filter(|sign| sign.admits(value));
            signs.for_each(|bound| self.remember(Constraint { bound, ..constraint }));
        }
    }

    /// At the limit this drops the middle constraint, which belongs to a long `else if` chain. The
    /// branches around the chain are older, and those in the current arm are newer.
    fn remember(&mut self, constraint: Constraint) {
        if !self.0.contains(&constraint) {
            if self.0.len() == MAX_CONSTRAINTS {
                self.0.remove(MAX_CONSTRAINTS / 2);
            }
            self.0.push(constraint);
        }
    }

    pub fn forget(&mut self, subject: Subject) {
        self.0.retain(|known| known.subject != subject);
    }

    /// Keeps only the constraints that `other` implies too. Returns whether any were dropped.
    pub fn join(&mut self, other: &PathCondition) -> bool {
        let before = self.0.len();
        self.0.retain(|&constraint| {
            other.contradicts(Constraint { bound: constraint.bound.opposite(), ..constraint })
        });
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
