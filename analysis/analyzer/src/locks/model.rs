//! What the lock rules judge.

use std::collections::BTreeSet;

use coretrace_findings::Location;

use super::event::{Body, Point};
use super::path::Path;
use crate::flow::Turn;
use crate::tree::SymbolId;

#[derive(Default)]
pub struct Model {
    pub(super) bodies: Vec<Body>,
    /// The lock orders of the whole project. Their locks are [nodes](Path::node).
    pub orders: Vec<Order>,
    pub leaks: Vec<Leak>,
    /// The bodies that return holding a lock which a caller then releases.
    pub relied_on: BTreeSet<usize>,
    /// The [declarations](Path::declaration) of the locks that some function releases for its caller.
    pub released_for_callers: BTreeSet<Option<SymbolId>>,
}

/// A place in one of the model's bodies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub body: usize,
    pub(super) point: Point,
}

/// A thread waits for `second` while it holds `first`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    pub first: Path,
    pub second: Path,
    pub is_first_shared: bool,
    pub is_second_shared: bool,
    pub held_since: Spot,
    /// The acquisition of `second`, or the call that leads to it, in the function of `held_since`.
    pub at: Spot,
    pub acquired_at: Spot,
    /// The other locks that it holds exclusively.
    pub gates: BTreeSet<Path>,
}

/// A path on which a function does not release a lock that it took.
pub struct Leak {
    pub lock: Path,
    pub locked_at: Spot,
    /// The body that it took the lock through.
    pub through: Option<usize>,
    pub ending: Ending,
    pub ends_at: Spot,
    /// The turns that skip the unlock on the way there, with `None` for a path that takes none.
    pub turns: Vec<Option<Turn<Spot>>>,
    /// The path ends at the function's last return, or its closing brace.
    pub is_main_path: bool,
    /// No path returns without the lock.
    pub is_certain: bool,
    /// Locking is the last thing that the function does.
    pub is_last_action: bool,
}

impl Model {
    pub fn body(&self, spot: Spot) -> &Body {
        &self.bodies[spot.body]
    }

    pub fn start_of(&self, body: usize) -> Spot {
        Spot { body, point: self.bodies[body].at }
    }

    pub fn location(&self, spot: Spot) -> Location {
        Location {
            file: self.body(spot).file.clone(),
            line: spot.point.line,
            column: spot.point.column,
        }
    }
}

/// How a path ends without releasing a lock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Return,
    Throw,
    LockedAgain,
}
