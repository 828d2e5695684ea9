//! What a run has seen of its lock.

use std::collections::{BTreeMap, BTreeSet};

use super::state::{Freed, Held, State};
use crate::flow::{self, Range, Trace};
use crate::locks::event::{Number, Point};
use crate::locks::model::{Ending, RepeatKind, Through};

#[derive(Default)]
pub struct Record {
    /// The states in which each acquisition or call is reached.
    pub arrivals: BTreeMap<Number, Arrivals>,
    pub returns: BTreeMap<(Point, State), Range>,
    pub leaks: BTreeMap<(Held, Ending, Point), Witness>,
    /// Each unlock of what is already free, by its kind, its place and the unlock before it.
    pub second_unlocks: BTreeMap<(RepeatKind, Point, Freed), Witness>,
    /// The unlocks after which some path locks again or returns, with no second unlock.
    pub settled: BTreeSet<Point>,
    /// The acquisitions that some path releases by name.
    pub released: BTreeSet<Number>,
    /// Those that some path may release under another name, or under another condition.
    pub released_somehow: BTreeSet<Number>,
    /// The acquisitions that take a whole series of locks.
    pub series: BTreeSet<Number>,
    /// The releases of what the function has not locked, under this name.
    pub strays: BTreeSet<Number>,
    /// The releases of the caller's hold that some path makes up for.
    pub restored: BTreeSet<Point>,
    /// A path to each return at which the caller's hold is released.
    pub lent_at_return: BTreeMap<(Point, Point), Witness>,
    /// The conditions that are also tested while the lock is not held.
    pub tested_when_free: BTreeSet<Point>,
    pub relied_on: BTreeSet<Through>,
}

#[derive(Default)]
pub struct Arrivals {
    pub holders: BTreeMap<Held, Witness>,
    /// Some path does not hold the lock.
    pub can_be_free: bool,
    /// Some path has released the caller's hold.
    pub can_be_lent: bool,
}

/// The plainest of the paths that have done something.
#[derive(Clone)]
pub struct Witness {
    pub trace: Trace,
    pub is_exact: bool,
    pub result: Range,
}

pub fn witness<Key: Ord>(witnesses: &mut BTreeMap<Key, Witness>, key: Key, path: &flow::Path) {
    let new = Witness { trace: path.trace(), is_exact: path.is_exact(), result: path.result() };
    let cost = |it: &Witness| (!it.is_exact, it.trace.length());
    let known = witnesses.entry(key).or_insert_with(|| new.clone());
    let result = known.result.union(&new.result);
    if cost(&new) < cost(known) {
        *known = new;
    }
    known.result = result;
}
