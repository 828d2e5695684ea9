//! What the lock rules judge.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::iter;
use std::rc::Rc;

use coretrace_findings::Location;

use super::event::{Body, Number, Point};
use super::path::Path;
use crate::flow::{Range, Trace, Turn};
use crate::tree::SymbolId;

#[derive(Default)]
pub struct Model {
    pub(super) bodies: Vec<Body>,
    /// The lock orders of the whole project. Their locks are [nodes](Path::node).
    pub orders: Vec<Order>,
    pub leaks: Vec<Leak>,
    pub repeats: Vec<Repeat>,
    /// The returns with a lock that a caller, at any distance, then releases.
    pub relied_on: BTreeSet<Through>,
    /// The [declarations](Path::declaration) of the locks that some function releases for its caller.
    pub released_for_callers: BTreeSet<Option<SymbolId>>,
    /// The bodies that some other calls.
    pub called: BTreeSet<usize>,
    /// The bodies in which a limit kept some paths or orders from being followed.
    pub cut_short: Vec<usize>,
}

/// A place in one of the model's bodies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub body: usize,
    pub(super) point: Point,
}

/// A callee that returns holding a lock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Through {
    pub body: usize,
    /// The lock's [declaration](Path::declaration), as the callee knows it.
    pub declaration: Option<SymbolId>,
    /// Whether the result was other than zero, if the caller tested it.
    pub result: Option<bool>,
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
    /// The callers' locks that it has let go of by then.
    pub released: BTreeSet<Path>,
    /// `first` may have been released, or never taken.
    pub is_unsure: bool,
    pub circumstances: Circumstances,
    pub route: Route,
}

/// What only the whole project shows of an order.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Circumstances {
    /// Each of the two locks, if it is a particular one.
    pub objects: [Option<Path>; 2],
    /// The two locks are members of one object.
    pub is_in_one_object: bool,
    /// It seems to run only before the threads start, or after they have ended.
    pub is_alone: bool,
    pub is_in_main_thread: bool,
}

/// The way to an acquisition, through the calls. One way is as good as another, so it is no part of
/// the value of what it explains.
#[derive(Clone)]
pub struct Route(pub(super) Rc<Hop>);

/// The path through one function, to an acquisition or to the call that leads on.
pub(super) struct Hop {
    pub at: Spot,
    pub number: Number,
    pub trace: Trace,
    /// The function's arguments.
    pub given: Rc<[Range]>,
    pub next: Option<Route>,
}

impl Route {
    pub(super) fn hops(&self) -> impl Iterator<Item = &Hop> {
        iter::successors(Some(&*self.0), |hop| hop.next.as_ref().map(|next| &*next.0))
    }
}

impl Ord for Route {
    fn cmp(&self, _: &Route) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for Route {
    fn partial_cmp(&self, other: &Route) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Route {
    fn eq(&self, _: &Route) -> bool {
        true
    }
}

impl Eq for Route {}

/// A path on which a function does not release a lock that it took.
pub struct Leak {
    pub lock: Path,
    pub locked_at: Spot,
    pub through: Option<Through>,
    pub ending: Ending,
    pub ends_at: Spot,
    /// The turns that skip the unlock on the way there, with `None` for a path that takes none.
    pub turns: Vec<Option<Turn<Spot>>>,
    pub trace: Trace,
    /// What the function returns there.
    pub result: Range,
    /// Where the path unlocks another mutex, which it had not locked.
    pub unlocks_another: Option<Spot>,
    pub doubt: Option<Doubt>,
    /// The path ends at the function's last return, or its closing brace.
    pub is_main_path: bool,
    /// No path returns without the lock.
    pub is_certain: bool,
    /// Every path that returns without the lock does so where this one returns.
    pub is_only_exit: bool,
    /// No path that returns without the lock can give this result.
    pub is_told_by_result: bool,
    /// A path that unlocks returns the same constant.
    pub is_belied_by_result: bool,
    /// Another path releases what this call took.
    pub is_released_elsewhere: bool,
    /// Another path releases the lock for the caller instead.
    pub is_one_of_two_jobs: bool,
    /// Locking is the last thing that the function does.
    pub is_last_action: bool,
    /// The lock is one of many, so other code may know it by another name.
    pub is_one_of_many: bool,
}

/// How a path ends without releasing a lock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Return,
    Throw,
    LockedAgain,
    /// The pointer or index that leads to the lock changes.
    Rebound,
}

/// What a finding has to assume.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    PathIsFeasible,
    CalleeLocks,
    ObjectsDiffer,
    ObjectIsSame,
    NotRecursive,
    NotDeliberate,
}

/// A path does to a lock what it has already done.
pub struct Repeat {
    pub kind: RepeatKind,
    pub lock: Path,
    pub earlier: Spot,
    /// The body that returned holding it, for a lock that is taken again.
    pub held_through: Option<usize>,
    pub at: Spot,
    pub route: Route,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RepeatKind {
    Lock,
    Unlock,
    /// The guard that took the lock will unlock it too.
    UnlockByGuard,
    /// The caller will unlock it too, since other paths take it back.
    UnlockByCaller,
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

    /// The steps of a route, of which `last` describes the end.
    pub fn steps(&self, route: &Route, last: &str) -> Vec<(Location, String)> {
        let mut steps = Vec::new();
        for hop in route.hops() {
            let place = |point| self.location(Spot { point, ..hop.at });
            steps.extend(hop.trace.steps().into_iter().map(|(point, text)| (place(point), text)));
            let callee = hop.next.as_ref().map(|next| &self.body(next.0.at).symbol.name);
            let text = callee.map_or(last.into(), |callee| format!("'{callee}' is called"));
            steps.push((place(hop.at.point), text));
        }
        steps
    }

    /// Where a route ends.
    pub fn end_of(&self, route: &Route) -> Spot {
        route.hops().last().unwrap_or(&route.0).at
    }
}
