//! The lock-set analysis of one function, given the summaries of its callees.
//!
//! The [flow engine](crate::flow) runs the function's graph of lock events, and the state of each
//! path is its [`LockSet`]. Every lock in the set has an [`Owner`], which is whoever must release
//! it: the function itself, a guard variable, or code that cannot be followed. Three things come
//! out of a run.
//!
//! - **Orders.** Waiting for a lock while holding another gives an [`Order`] between the two. An
//!   attempt such as `try_lock` cannot wait, so it gives none. The other locks that are held
//!   exclusively at that point are the order's gates: two orders that share a gate never run at
//!   once, so they cannot deadlock.
//! - **Leaks.** A lock that the function owns is leaked if it is still held at an exit, or when the
//!   same call takes it again. Only a function that leaks is run a second time, to find the
//!   branches to blame.
//! - **A [`Summary`]** of the locks that the function waits for, returns holding, and releases for
//!   its caller. Callers apply it at each call, with its paths translated to their arguments. An
//!   order whose locks depend on parameters stays pending in the summary until a caller names them.
//!
//! The analysis prefers a missed finding to a false one. When a lock may have been released under
//! another name, or by a callee without a body, it is havocked: it stays in the set and still gives
//! orders, but its owner becomes unknown, so it cannot leak. The limits on states and on the size of
//! a summary can likewise only lose findings.
//!
//! A reverse guard is an object whose constructor releases a lock and whose destructor takes it
//! back. The lock stays in the set for the guard's scope, but is suspended and gives no orders.

use std::collections::{BTreeMap, BTreeSet};

use super::event::{Acquire, Body, Call, CallKind, Event, Owner, Point, Role, Slot};
use super::model::{Ending, Order, Spot};
use super::path::Path;
use crate::flow::{self, Analysis, Holding, Losses, Turn};

/// This limit keeps summaries small near the roots of a large call graph. It can only lose findings.
const MAX_SUMMARY: usize = 1024;

/// What a caller needs to know of a function.
#[derive(Default)]
pub(super) struct Summary {
    /// The locks that it or its callees wait for.
    acquires: BTreeMap<Path, Acquisition>,
    /// The locks that it holds whenever it returns, or `None` until a return is seen.
    holds: Option<Vec<Held>>,
    /// Its caller's locks that it may have released when it returns.
    pub releases: BTreeSet<Path>,
    /// No path returns, as in a function that prints a message and exits.
    pub never_returns: bool,
    /// It is a constructor, so the object's destructor is taken to undo its effect on locks.
    is_constructor: bool,
    /// The orders whose locks depend on the caller.
    pub pending: BTreeSet<Order>,
}

impl Summary {
    pub fn always_holds(&self, lock: &Path) -> bool {
        self.holds.iter().flatten().any(|held| held.lock == *lock)
    }

    pub fn is_empty(&self) -> bool {
        self.acquires.is_empty()
            && self.releases.is_empty()
            && self.pending.is_empty()
            && self.holds.as_ref().is_none_or(Vec::is_empty)
    }
}

struct Acquisition {
    at: Spot,
    is_shared: bool,
    /// The caller's locks that are released meanwhile.
    released: BTreeSet<Path>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Held {
    pub lock: Path,
    pub at: Point,
    is_shared: bool,
    owner: Owner,
    /// The body that returned holding it.
    pub through: Option<usize>,
    /// A reverse guard has released it for its own lifetime.
    suspended_by: Option<Slot>,
}

/// The locks that one path holds, and those of its caller that it has released.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LockSet {
    held: Vec<Held>,
    /// The caller's locks that are not held now, and the reverse guard that will take each back.
    released: BTreeMap<Path, Option<Slot>>,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub summary: Summary,
    /// The orders whose locks do not depend on the caller.
    pub orders: BTreeSet<Order>,
    pub leaks: BTreeSet<(Held, Ending, Point)>,
    pub losses: Losses<Point>,
    pub last_return: Option<Point>,
    /// The callees that return holding a lock which this function then releases or hands on.
    pub wrappers: BTreeSet<usize>,
    /// For each callee, the nodes that are held at every call of it.
    pub gates: BTreeMap<usize, BTreeSet<Path>>,
}

/// Gives the bodies that a call reaches, with their summaries.
type Callees<'a> = &'a dyn Fn(&Call) -> Vec<(usize, &'a Summary)>;

pub(super) fn simulate<'a>(index: usize, body: &'a Body, callees: Callees<'a>) -> Outcome {
    let fresh = || Simulation { index, body, callees, outcome: Outcome::default() };
    let mut simulation = fresh();
    flow::run(&body.graph, &mut simulation);
    let mut outcome = simulation.outcome;
    if !outcome.leaks.is_empty() {
        outcome.losses = flow::losses(&body.graph, fresh());
    }
    // Taking two locks of one class in both orders is how code sorts them by address.
    let pairs: BTreeSet<_> = outcome
        .summary
        .pending
        .iter()
        .map(|order| (order.first.clone(), order.second.clone()))
        .collect();
    outcome.summary.pending.retain(|order| {
        order.first.node() != order.second.node()
            || !pairs.contains(&(order.second.clone(), order.first.clone()))
    });
    outcome
}

struct Simulation<'a> {
    index: usize,
    body: &'a Body,
    callees: Callees<'a>,
    outcome: Outcome,
}

impl Analysis for Simulation<'_> {
    type Event = Event;
    type State = LockSet;

    fn apply(&mut self, event: &Event, lock_set: &mut LockSet, _: &mut flow::Path) {
        match event {
            Event::Acquire(acquire) => self.acquire(acquire, lock_set),
            Event::Release(lock) => self.release(lock, None, lock_set),
            Event::Adopt(lock, owner) => {
                match lock_set.held.iter_mut().rfind(|held| held.lock == *lock) {
                    Some(held) if *owner != Owner::Temporary => {
                        held.owner = *owner;
                        self.outcome.wrappers.extend(held.through);
                    }
                    _ => self.release(lock, None, lock_set),
                }
            }
            Event::Havoc(object) => lock_set.havoc(|lock| lock.starts_with(object)),
            Event::Call(call) => self.call(call, lock_set),
            Event::MoveGuard(slot, new_owner) => {
                let kept =
                    lock_set.held.iter_mut().filter(|held| held.owner == Owner::Variable(*slot));
                for held in kept {
                    held.owner = *new_owner;
                }
                lock_set.held.retain(|held| held.owner != Owner::Temporary);
            }
            Event::ScopeEnd(slot) => lock_set.end_scope(*slot),
            Event::Turn(_) => {}
            Event::Exit { at, is_throw } => self.exit(*at, *is_throw, lock_set),
        }
    }
}

impl Holding for Simulation<'_> {
    type Place = Point;

    fn turn(event: &Event) -> Option<Turn<Point>> {
        if let Event::Turn(turn) = event { Some(*turn) } else { None }
    }

    fn held(lock_set: &LockSet) -> Vec<Point> {
        let own = lock_set.held.iter().filter(|held| held.owner == Owner::Function);
        own.map(|held| held.at).collect()
    }

    fn take_losses(&mut self) -> Vec<(Point, Point)> {
        let leaks = std::mem::take(&mut self.outcome.leaks);
        leaks.into_iter().map(|(held, _, end)| (held.at, end)).collect()
    }
}

impl Simulation<'_> {
    fn spot(&self, point: Point) -> Spot {
        Spot { body: self.index, point }
    }

    fn acquire(
        &mut self,
        Acquire { locks, at, is_shared, waits }: &Acquire,
        lock_set: &mut LockSet,
    ) {
        for (lock, _) in locks.iter().filter(|_| *waits) {
            let acquisition = Acquisition {
                at: self.spot(*at),
                is_shared: *is_shared,
                released: BTreeSet::new(),
            };
            self.wait_for(lock.clone(), acquisition, *at, lock_set);
        }
        for (lock, owner) in locks.iter().cloned() {
            self.hold(
                Held {
                    lock,
                    at: *at,
                    is_shared: *is_shared,
                    owner,
                    through: None,
                    suspended_by: None,
                },
                lock_set,
            );
        }
    }

    /// `at` is the acquisition itself, or the call that leads to it.
    fn wait_for(
        &mut self,
        lock: Path,
        mut acquisition: Acquisition,
        at: Point,
        lock_set: &LockSet,
    ) {
        let held =
            || lock_set.effective().filter(|held| !acquisition.released.contains(&held.lock));
        // Taking a lock again does not wait, if it is recursive; if not, order is not the problem.
        if held().any(|held| held.lock == lock) {
            return;
        }
        // No other thread has the lock of an object that was made under the first one.
        let variable = lock.variable().filter(|_| lock.stays_inside());
        let birth =
            self.body.births.iter().find(|birth| Some(birth.0) == variable).map(|birth| birth.1);
        for first in held().filter(|first| birth.is_none_or(|birth| birth < first.at)) {
            self.order(Order {
                first: first.lock.clone(),
                second: lock.clone(),
                is_first_shared: first.is_shared,
                is_second_shared: acquisition.is_shared,
                held_since: self.spot(first.at),
                at: self.spot(at),
                acquired_at: acquisition.at,
                gates: gates(held().filter(|other| other.lock != first.lock)),
            });
        }
        acquisition.released.extend(lock_set.released.keys().cloned());
        let acquires = &mut self.outcome.summary.acquires;
        let matters_to_callers = birth.is_none() && (lock.is_parametric() || lock.node().is_some());
        if matters_to_callers && acquires.len() < MAX_SUMMARY {
            match acquires.get_mut(&lock) {
                Some(earlier) => {
                    earlier.is_shared &= acquisition.is_shared;
                    earlier.released.retain(|lock| acquisition.released.contains(lock));
                }
                None => _ = acquires.insert(lock, acquisition),
            }
        }
    }

    fn order(&mut self, order: Order) {
        let pending = &mut self.outcome.summary.pending;
        let is_parametric =
            [&order.first, &order.second].into_iter().chain(&order.gates).any(Path::is_parametric);
        let can_wait = is_parametric && pending.len() < MAX_SUMMARY;
        let orders = if can_wait { pending } else { &mut self.outcome.orders };
        orders.insert(order);
    }

    fn hold(&mut self, mut held: Held, lock_set: &mut LockSet) {
        if held.owner == Owner::Temporary {
            return;
        }
        if !matches!(held.owner, Owner::Variable(_))
            && lock_set.released.remove(&held.lock).is_some()
        {
            return;
        }
        if let Some(earlier) =
            lock_set.held.iter().find(|earlier| earlier.at == held.at && earlier.lock == held.lock)
        {
            if earlier.owner == Owner::Function {
                self.outcome.leaks.insert((earlier.clone(), Ending::LockedAgain, held.at));
            }
            return;
        }
        if self.body.role == Role::Constructor && held.owner == Owner::Function {
            held.owner = Owner::Outliving;
            self.outcome.wrappers.extend(held.through);
        }
        lock_set.held.push(held);
    }

    fn release(&mut self, lock: &Path, until: Option<Slot>, lock_set: &mut LockSet) {
        let Some(index) = lock_set.held.iter().rposition(|held| held.lock == *lock) else {
            // The lock is not in the set, but it may be an alias of one that is.
            let declaration = lock.declaration();
            let is_alias =
                |other: &Path| declaration.zip(other.declaration()).is_none_or(|(a, b)| a == b);
            if let Some(index) = lock_set
                .held
                .iter()
                .rposition(|held| held.owner == Owner::Unknown && is_alias(&held.lock))
            {
                lock_set.held.remove(index);
            }
            lock_set.havoc(|other| {
                is_alias(other) || other.varies() || lock.is_borrowed() || other.is_borrowed()
            });
            lock_set.released.insert(lock.clone(), until);
            return;
        };
        match until {
            Some(_) => lock_set.held[index].suspended_by = until,
            None => self.outcome.wrappers.extend(lock_set.held.remove(index).through),
        }
    }

    /// There are several callees when one file is compiled in several ways. Each may be the one.
    fn call(&mut self, call: &Call, lock_set: &mut LockSet) {
        let callees = (self.callees)(call);
        for &(callee, summary) in &callees {
            match call.kind {
                CallKind::InNewThread => {
                    self.inherit_orders(call, callee, summary, &LockSet::default())
                }
                _ => {
                    self.inherit_orders(call, callee, summary, lock_set);
                    self.wait_in_callee(call, summary, lock_set);
                }
            }
        }
        match callees.first() {
            Some(&(callee, summary)) if call.kind == CallKind::Direct => {
                self.return_from(call, callee, summary, lock_set)
            }
            Some(_) => {}
            None => lock_set.havoc(|lock| {
                call.is_named_like_release
                    || call.arguments.iter().flatten().any(|given| given == lock)
            }),
        }
    }

    fn inherit_orders(
        &mut self,
        call: &Call,
        callee: usize,
        summary: &Summary,
        lock_set: &LockSet,
    ) {
        let outer_gates = gates(lock_set.effective());
        let nodes: BTreeSet<_> = outer_gates.iter().filter_map(Path::node).collect();
        self.outcome
            .gates
            .entry(callee)
            .or_insert_with(|| nodes.clone())
            .retain(|gate| nodes.contains(gate));
        for order in &summary.pending {
            let (first, second) = (call.translate(&order.first), call.translate(&order.second));
            if lock_set.effective().all(|held| held.lock != second) {
                let gates =
                    order.gates.iter().map(|gate| call.translate(gate)).chain(outer_gates.clone());
                self.order(Order { first, second, gates: gates.collect(), ..order.clone() });
            }
        }
    }

    fn wait_in_callee(&mut self, call: &Call, summary: &Summary, lock_set: &LockSet) {
        for (lock, inner) in &summary.acquires {
            // To its caller, a wrapper is the lock operation.
            let at = if summary.always_holds(lock) { self.spot(call.at) } else { inner.at };
            let released = inner.released.iter().map(|lock| call.translate(lock)).collect();
            let acquisition = Acquisition { at, is_shared: inner.is_shared, released };
            self.wait_for(call.translate(lock), acquisition, call.at, lock_set);
        }
    }

    fn return_from(
        &mut self,
        call: &Call,
        callee: usize,
        summary: &Summary,
        lock_set: &mut LockSet,
    ) {
        if summary.never_returns {
            *lock_set = LockSet::default();
        }
        let reverse_guard = match call.owner {
            Owner::Variable(slot) if summary.is_constructor => Some(slot),
            _ => None,
        };
        for lock in &summary.releases {
            self.release(&call.translate(lock), reverse_guard, lock_set);
        }
        for held in summary.holds.iter().flatten() {
            let lock = call.translate(&held.lock);
            let owner = match held.owner {
                Owner::Outliving => call.owner,
                Owner::Function if !call.is_tested && !lock.varies() => Owner::Function,
                _ => Owner::Unknown,
            };

            self.hold(
                Held { lock, at: call.at, owner, through: Some(callee), ..held.clone() },
                lock_set,
            );
        }
    }

    fn exit(&mut self, at: Point, is_throw: bool, lock_set: &mut LockSet) {
        lock_set.end_scope(0);
        let ending = if is_throw { Ending::Throw } else { Ending::Return };
        let leaked = lock_set.held.iter().filter(|held| held.owner == Owner::Function);
        self.outcome.leaks.extend(leaked.map(|held| (held.clone(), ending, at)));
        if is_throw {
            return;
        }
        self.outcome.last_return = self.outcome.last_return.max(Some(at));
        let summary = &mut self.outcome.summary;
        summary.is_constructor = self.body.role == Role::Constructor;
        summary.releases.extend(lock_set.released.keys().cloned());
        let holds = summary.holds.get_or_insert_with(|| lock_set.held.clone());
        holds.retain(|always| lock_set.held.iter().any(|held| held.lock == always.lock));
    }
}

impl LockSet {
    fn effective(&self) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(|held| held.suspended_by.is_none())
    }

    /// Makes the owner unknown for each of the function's own locks that `is_meant` selects.
    fn havoc(&mut self, is_meant: impl Fn(&Path) -> bool) {
        let affected = self
            .held
            .iter_mut()
            .filter(|held| held.owner == Owner::Function && is_meant(&held.lock));
        for held in affected {
            held.owner = Owner::Unknown;
        }
    }

    fn end_scope(&mut self, first_dead: Slot) {
        self.held.retain(|held| !matches!(held.owner, Owner::Variable(slot) if slot >= first_dead));
        for held in &mut self.held {
            held.suspended_by = held.suspended_by.filter(|&slot| slot < first_dead);
        }
        self.released.retain(|_, guard| guard.is_none_or(|slot| slot < first_dead));
    }
}

/// Returns the locks that are held exclusively. Two threads cannot both be inside such a gate, so
/// they cannot deadlock each other there.
fn gates<'a>(held: impl Iterator<Item = &'a Held>) -> BTreeSet<Path> {
    held.filter(|held| !held.is_shared).map(|held| held.lock.clone()).collect()
}
