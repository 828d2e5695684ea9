//! What a caller needs to know of a function.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::BitOr;

use super::event::{Mutex, Owner};
use super::model::{Order, Route, Spot};
use super::path::Path;

#[derive(Default)]
pub(super) struct Summary {
    /// The locks that it or its callees wait for.
    pub acquires: BTreeMap<Path, Acquisition>,
    /// The locks that it may not leave as it found them.
    pub effects: BTreeMap<Path, Effect>,
    /// The mutexes of its caller's objects that it may destroy.
    pub destroys: BTreeSet<Path>,
    /// The orders whose locks depend on the caller.
    pub pending: BTreeSet<Order>,
    /// The parameters whose values may decide any of that.
    pub switches: BTreeSet<usize>,
}

impl Summary {
    pub fn always_holds(&self, lock: &Path) -> bool {
        self.effects.get(lock).is_some_and(|effect| effect.ways(None).only_hold())
    }

    pub fn is_empty(&self) -> bool {
        self.acquires.is_empty()
            && self.effects.is_empty()
            && self.destroys.is_empty()
            && self.pending.is_empty()
    }
}

#[derive(Clone)]
pub(super) struct Acquisition {
    pub at: Spot,
    pub is_shared: bool,
    pub mutex: Mutex,
    /// The caller's locks that may be released meanwhile.
    pub released: BTreeSet<Path>,
    /// It is `None` until a run has reached the acquisition.
    pub route: Option<Route>,
}

/// What a function leaves of one lock.
#[derive(Clone, Copy)]
pub(super) struct Effect {
    /// The ways in which it returns zero, and those in which it returns anything else.
    pub by_result: [Ways; 2],
    /// Who is to release what it holds.
    pub owner: Owner,
    pub is_shared: bool,
    pub mutex: Option<Mutex>,
    /// Where it takes the lock it never releases it, as in `if (threaded) lock();`.
    pub is_optional: bool,
    /// It releases through a standard guard.
    pub is_by_guard: bool,
}

impl Effect {
    /// `result` is whether the result is other than zero, if that is known.
    pub fn ways(&self, result: Option<bool>) -> Ways {
        let known = result.map(|is_nonzero| self.by_result[usize::from(is_nonzero)]);
        known.filter(|ways| *ways != Ways::NONE).unwrap_or(self.by_result[0] | self.by_result[1])
    }
}

/// What some returns of a function have done to a lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Ways {
    pub keeps: bool,
    pub holds: bool,
    pub releases: bool,
    /// The lock call returned an error, which few callers expect.
    pub fails: bool,
}

impl Ways {
    pub const NONE: Ways = Ways { keeps: false, holds: false, releases: false, fails: false };

    pub fn only_hold(self) -> bool {
        self.holds && !self.keeps && !self.releases
    }

    pub fn only_release(self) -> bool {
        self.releases && !self.keeps && !self.holds
    }
}

impl BitOr for Ways {
    type Output = Ways;

    fn bitor(self, other: Ways) -> Ways {
        Ways {
            keeps: self.keeps | other.keeps,
            holds: self.holds | other.holds,
            releases: self.releases | other.releases,
            fails: self.fails | other.fails,
        }
    }
}
