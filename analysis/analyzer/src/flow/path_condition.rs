//! Path conditions: what a path's branches and assignments show of the values that branches test.

use std::iter;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::range::{Bound, Range};

/// The number of an expression that branches test.
pub type Subject = u32;

/// The function's result. The values that its parameters had on entry come next.
pub const RESULT: Subject = 0;

pub fn parameter(index: usize) -> Subject {
    RESULT + 1 + index as Subject
}

/// A change to a path condition.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fact {
    /// Paths on which this cannot hold end here.
    Require(Subject, Range),
    /// The same, for a comparison of two values.
    Relate(Subject, Relation, Subject),
    /// The same, for a branch that only keeps a value and its copy in step.
    Split {
        source: Subject,
        copy: Subject,
        range: Range,
    },
    /// This holds from here on, whatever held before.
    Learn(Subject, Range),
    Copy {
        source: Subject,
        copy: Subject,
    },
    /// A constant is added to a counter.
    Count(Subject, i64),
    Forget(Subject),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Relation {
    Equal,
    Unequal,
    Less { or_equal: bool, is_unsigned: bool },
}

impl Fact {
    /// The subjects whose values it depends on.
    pub fn inputs(&self) -> [Option<Subject>; 2] {
        match *self {
            Fact::Relate(left, _, right) => [Some(left), Some(right)],
            Fact::Require(source, _) | Fact::Split { source, .. } | Fact::Copy { source, .. } => {
                [Some(source), None]
            }
            Fact::Learn(..) | Fact::Count(..) | Fact::Forget(_) => [None, None],
        }
    }

    /// The subject whose earlier value it discards.
    pub fn output(&self) -> Option<Subject> {
        match *self {
            Fact::Copy { copy: subject, .. } | Fact::Forget(subject) => Some(subject),
            _ => None,
        }
    }
}

/// Without a limit a chain of `else if` would take quadratic space, as each arm has a constraint
/// from every arm before it.
const MAX_CONSTRAINTS: usize = 128;

/// A conjunction of constraints.
#[derive(Clone, Default)]
pub struct PathCondition {
    /// Sorted. A subject that is not listed can have any value. Most blocks change nothing in it, so
    /// copies share it.
    ranges: Rc<Vec<(Subject, Range)>>,
    /// The subjects of which a join has kept less than the paths knew. Sorted.
    blurred: Rc<Vec<Subject>>,
    /// A branch was decided on less than the path knew, so the path may not be a real one.
    pub is_approximate: bool,
}

impl PathCondition {
    fn get(&self, subject: Subject) -> Option<&Range> {
        let index = self.ranges.binary_search_by_key(&subject, |known| known.0).ok()?;
        Some(&self.ranges[index].1)
    }

    pub fn range(&self, subject: Subject) -> Range {
        self.get(subject).cloned().unwrap_or_default()
    }

    /// At the limit this drops the middle constraint, which belongs to a long `else if` chain. The
    /// branches around the chain are older, and those in the current arm are newer.
    fn set(&mut self, subject: Subject, mut range: Range) {
        if let Some(shorter) = range.shortened(MAX_CONSTRAINTS) {
            range = shorter;
            self.blur(subject);
        }
        let ranges = Rc::make_mut(&mut self.ranges);
        match ranges.binary_search_by_key(&subject, |known| known.0) {
            Ok(index) if range.is_everything() => _ = ranges.remove(index),
            Ok(index) => ranges[index].1 = range,
            Err(_) if range.is_everything() => {}
            Err(index) => ranges.insert(index, (subject, range)),
        }
        if ranges.len() > MAX_CONSTRAINTS {
            ranges.remove(MAX_CONSTRAINTS / 2);
            self.is_approximate = true;
        }
    }

    fn blur(&mut self, subject: Subject) {
        if let Err(index) = self.blurred.binary_search(&subject) {
            Rc::make_mut(&mut self.blurred).insert(index, subject);
        }
    }

    /// Returns false if the path cannot go on.
    pub fn apply(&mut self, fact: &Fact) -> bool {
        match *fact {
            Fact::Require(subject, ref range) | Fact::Split { source: subject, ref range, .. } => {
                return self.narrow(subject, range);
            }
            Fact::Relate(left, relation, right) => return self.relate(left, relation, right),
            Fact::Learn(subject, ref range) => {
                let both = self.get(subject).map(|known| known.intersection(range));
                self.set(subject, both.filter(|it| !it.is_empty()).unwrap_or(range.clone()));
            }
            Fact::Copy { source, copy } => {
                let range = self.range(source);
                let is_blurred = self.blurred.contains(&source);
                self.retain(|other| other != copy);
                self.set(copy, range);
                if is_blurred {
                    self.blur(copy);
                }
            }
            Fact::Count(subject, amount) => {
                // Only a step from or to zero is exact, or a loop would be followed round by round.
                let range = self.range(subject);
                let start =
                    range.constant().filter(|&it| it == 0 || it.checked_add(amount) == Some(0));
                let next = start.map(|it| it + amount);
                self.set(
                    subject,
                    next.map_or_else(|| range.after_steps(amount), |it| Range::of(Bound::Is(it))),
                )
            }
            Fact::Forget(subject) => self.retain(|other| other != subject),
        }
        true
    }

    pub fn narrow(&mut self, subject: Subject, range: &Range) -> bool {
        let narrowed = match self.get(subject) {
            Some(known) if range.contains(known) => return true,
            None if range.is_everything() => return true,
            Some(known) => known.intersection(range),
            None => range.clone(),
        };
        self.is_approximate |= self.blurred.contains(&subject);
        let is_feasible = !narrowed.is_empty();
        self.set(subject, narrowed);
        is_feasible
    }

    fn relate(&mut self, left: Subject, relation: Relation, right: Subject) -> bool {
        let [of_left, of_right] = [left, right].map(|subject| self.range(subject));
        let (for_left, for_right) = match relation {
            Relation::Equal => (of_right, of_left),
            Relation::Unequal => {
                let others = |it: Range| {
                    it.constant().map_or_else(Range::default, |it| Range::of(Bound::IsNot(it)))
                };
                (others(of_right), others(of_left))
            }
            Relation::Less { or_equal, is_unsigned } => {
                let slack = i128::from(or_equal);
                let least = of_left.extremes(is_unsigned).0;
                let greatest = of_right.extremes(is_unsigned).1;
                // The ends of the whole range of numbers stand for no bound at all.
                let is_open = |end: i128| end.unsigned_abs() > 1 << 62;
                let for_left = Range::below(greatest + slack, is_unsigned);
                let for_right = Range::below(least + 1 - slack, is_unsigned).complement();
                (
                    if is_open(greatest) { Range::default() } else { for_left },
                    if least < 0 && is_open(least) { Range::default() } else { for_right },
                )
            }
        };
        self.narrow(left, &for_left) && self.narrow(right, &for_right)
    }

    pub fn retain(&mut self, is_kept: impl Fn(Subject) -> bool) {
        if !self.ranges.iter().all(|known| is_kept(known.0)) {
            Rc::make_mut(&mut self.ranges).retain(|known| is_kept(known.0));
        }
        if !self.blurred.iter().all(|&subject| is_kept(subject)) {
            Rc::make_mut(&mut self.blurred).retain(|&subject| is_kept(subject));
        }
    }

    /// Whether it holds wherever `other` does.
    pub fn covers(&self, other: &PathCondition) -> bool {
        let covers = |(subject, range): &(Subject, Range)| {
            other.get(*subject).is_some_and(|narrower| range.contains(narrower))
        };
        Rc::ptr_eq(&self.ranges, &other.ranges)
            || self.ranges.len() <= other.ranges.len() && self.ranges.iter().all(covers)
    }

    /// The subjects of which the two say different things.
    pub fn differences<'a>(&'a self, other: &'a PathCondition) -> impl Iterator<Item = Subject> {
        let (mut own, mut others) = (self.ranges.iter().peekable(), other.ranges.iter().peekable());
        iter::from_fn(move || {
            loop {
                let subject = own.peek().into_iter().chain(others.peek()).map(|it| it.0).min()?;
                if own.next_if(|it| it.0 == subject) != others.next_if(|it| it.0 == subject) {
                    return Some(subject);
                }
            }
        })
    }

    /// Makes it hold wherever `other` does too. If they differ in one subject, that loses nothing.
    /// Widening drops what they differ in, which ends any loop.
    pub fn join(&mut self, other: &PathCondition, widens: bool) {
        let differences: Vec<_> = self.differences(other).collect();
        for &subject in &differences {
            let either = self.range(subject).union(&other.range(subject));
            self.set(subject, if widens { Range::default() } else { either });
            if widens || differences.len() > 1 {
                self.blur(subject);
            }
        }
        other.blurred.iter().for_each(|&subject| self.blur(subject));
        self.is_approximate |= other.is_approximate;
    }
}
