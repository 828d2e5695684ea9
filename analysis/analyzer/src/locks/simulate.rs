//! Follows one function's paths, knowing what its callees do.

use std::collections::{BTreeMap, BTreeSet};

use super::event::{Acquire, Body, Call, Event, Keeper, Manner, Point, Role, Slot};
use super::model::{Ending, Order, Spot};
use super::path::Path;
use crate::flow::{self, Analysis, Holding, Losses, Turn};

/// Keeps summaries small near the top of a large program. What is over can only lose findings.
const MAX_SUMMARY: usize = 1024;

/// What a caller needs to know of a function.
#[derive(Default)]
pub(super) struct Summary {
    /// The locks that it or its callees wait for.
    acquires: BTreeMap<Path, Acquisition>,
    /// Those that it holds whenever it returns. `None` until a return is seen.
    holds: Option<Vec<Held>>,
    /// Its caller's locks that it may have released when it returns.
    pub releases: BTreeSet<Path>,
    /// As with a function that prints a message and exits.
    pub never_returns: bool,
    /// Its object undoes all this when it is destroyed.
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
    keeper: Keeper,
    /// The body that returned holding it.
    pub through: Option<usize>,
    /// A reverse guard has released it for its own lifetime.
    suspended_by: Option<Slot>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct State {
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
    /// The callees whose locks it sees to releasing.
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
    type State = State;

    fn apply(&mut self, event: &Event, state: &mut State) {
        match event {
            Event::Acquire(acquire) => self.acquire(acquire, state),
            Event::Release(lock) => self.release(lock, None, state),
            Event::Adopt(lock, keeper) => {
                match state.held.iter_mut().rfind(|held| held.lock == *lock) {
                    Some(held) if *keeper != Keeper::Temporary => {
                        held.keeper = *keeper;
                        self.outcome.wrappers.extend(held.through);
                    }
                    _ => self.release(lock, None, state),
                }
            }
            Event::Doubt(object) => state.doubt(|lock| lock.starts_with(object)),
            Event::Call(call) => self.call(call, state),
            Event::MoveGuard(slot, heir) => {
                let kept =
                    state.held.iter_mut().filter(|held| held.keeper == Keeper::Variable(*slot));
                kept.for_each(|held| held.keeper = *heir);
                state.held.retain(|held| held.keeper != Keeper::Temporary);
            }
            Event::ScopeEnd(slot) => state.end_scope(*slot),
            Event::Turn(_) => {}
            Event::Exit { at, is_throw } => self.exit(*at, *is_throw, state),
        }
    }
}

impl Holding for Simulation<'_> {
    type Place = Point;

    fn turn(event: &Event) -> Option<Turn<Point>> {
        if let Event::Turn(turn) = event { Some(*turn) } else { None }
    }

    fn held(state: &State) -> Vec<Point> {
        let own = state.held.iter().filter(|held| held.keeper == Keeper::Function);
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

    fn acquire(&mut self, Acquire { locks, at, is_shared, waits }: &Acquire, state: &mut State) {
        for (lock, _) in locks.iter().filter(|_| *waits) {
            let acquisition = Acquisition {
                at: self.spot(*at),
                is_shared: *is_shared,
                released: BTreeSet::new(),
            };
            self.wait_for(lock.clone(), acquisition, *at, state);
        }
        for (lock, keeper) in locks.iter().cloned() {
            self.hold(
                Held {
                    lock,
                    at: *at,
                    is_shared: *is_shared,
                    keeper,
                    through: None,
                    suspended_by: None,
                },
                state,
            );
        }
    }

    /// `at` is the acquisition itself, or the call that leads to it.
    fn wait_for(&mut self, lock: Path, mut acquisition: Acquisition, at: Point, state: &State) {
        let held = || state.effective().filter(|held| !acquisition.released.contains(&held.lock));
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
        acquisition.released.extend(state.released.keys().cloned());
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

    fn hold(&mut self, mut held: Held, state: &mut State) {
        if held.keeper == Keeper::Temporary {
            return;
        }
        if !matches!(held.keeper, Keeper::Variable(_))
            && state.released.remove(&held.lock).is_some()
        {
            return;
        }
        if let Some(earlier) =
            state.held.iter().find(|earlier| earlier.at == held.at && earlier.lock == held.lock)
        {
            if earlier.keeper == Keeper::Function {
                self.outcome.leaks.insert((earlier.clone(), Ending::LockedAgain, held.at));
            }
            return;
        }
        if self.body.role == Role::Constructor && held.keeper == Keeper::Function {
            held.keeper = Keeper::Outliving;
            self.outcome.wrappers.extend(held.through);
        }
        state.held.push(held);
    }

    fn release(&mut self, lock: &Path, until: Option<Slot>, state: &mut State) {
        let Some(index) = state.held.iter().rposition(|held| held.lock == *lock) else {
            // It may be one that is held, by another name.
            let declaration = lock.declaration();
            let is_alias =
                |other: &Path| declaration.zip(other.declaration()).is_none_or(|(a, b)| a == b);
            if let Some(index) = state
                .held
                .iter()
                .rposition(|held| held.keeper == Keeper::Unknown && is_alias(&held.lock))
            {
                state.held.remove(index);
            }
            state.doubt(|other| {
                is_alias(other) || other.varies() || lock.is_borrowed() || other.is_borrowed()
            });
            state.released.insert(lock.clone(), until);
            return;
        };
        match until {
            Some(_) => state.held[index].suspended_by = until,
            None => self.outcome.wrappers.extend(state.held.remove(index).through),
        }
    }

    /// There are several callees when one file is compiled in several ways. Each may be the one.
    fn call(&mut self, call: &Call, state: &mut State) {
        let callees = (self.callees)(call);
        for &(callee, summary) in &callees {
            match call.manner {
                Manner::InNewThread => {
                    self.inherit_orders(call, callee, summary, &State::default())
                }
                _ => {
                    self.inherit_orders(call, callee, summary, state);
                    self.wait_in_callee(call, summary, state);
                }
            }
        }
        match callees.first() {
            Some(&(callee, summary)) if call.manner == Manner::Direct => {
                self.return_from(call, callee, summary, state)
            }
            Some(_) => {}
            None => state.doubt(|lock| {
                call.is_named_like_release
                    || call.arguments.iter().flatten().any(|given| given == lock)
            }),
        }
    }

    fn inherit_orders(&mut self, call: &Call, callee: usize, summary: &Summary, state: &State) {
        let outer_gates = gates(state.effective());
        let nodes: BTreeSet<_> = outer_gates.iter().filter_map(Path::node).collect();
        self.outcome
            .gates
            .entry(callee)
            .or_insert_with(|| nodes.clone())
            .retain(|gate| nodes.contains(gate));
        for order in &summary.pending {
            let (first, second) = (call.translate(&order.first), call.translate(&order.second));
            if state.effective().all(|held| held.lock != second) {
                let gates =
                    order.gates.iter().map(|gate| call.translate(gate)).chain(outer_gates.clone());
                self.order(Order { first, second, gates: gates.collect(), ..order.clone() });
            }
        }
    }

    fn wait_in_callee(&mut self, call: &Call, summary: &Summary, state: &State) {
        for (lock, inner) in &summary.acquires {
            // To its caller, a wrapper is the lock operation.
            let at = if summary.always_holds(lock) { self.spot(call.at) } else { inner.at };
            let released = inner.released.iter().map(|lock| call.translate(lock)).collect();
            let acquisition = Acquisition { at, is_shared: inner.is_shared, released };
            self.wait_for(call.translate(lock), acquisition, call.at, state);
        }
    }

    fn return_from(&mut self, call: &Call, callee: usize, summary: &Summary, state: &mut State) {
        if summary.never_returns {
            *state = State::default();
        }
        let reverse_guard = match call.keeper {
            Keeper::Variable(slot) if summary.is_constructor => Some(slot),
            _ => None,
        };
        summary
            .releases
            .iter()
            .for_each(|lock| self.release(&call.translate(lock), reverse_guard, state));
        for held in summary.holds.iter().flatten() {
            let lock = call.translate(&held.lock);
            let keeper = match held.keeper {
                Keeper::Outliving => call.keeper,
                Keeper::Function if !call.is_tested && !lock.varies() => Keeper::Function,
                _ => Keeper::Unknown,
            };

            self.hold(
                Held { lock, at: call.at, keeper, through: Some(callee), ..held.clone() },
                state,
            );
        }
    }

    fn exit(&mut self, at: Point, is_throw: bool, state: &mut State) {
        state.end_scope(0);
        let ending = if is_throw { Ending::Throw } else { Ending::Return };
        let leaked = state.held.iter().filter(|held| held.keeper == Keeper::Function);
        self.outcome.leaks.extend(leaked.map(|held| (held.clone(), ending, at)));
        if is_throw {
            return;
        }
        self.outcome.last_return = self.outcome.last_return.max(Some(at));
        let summary = &mut self.outcome.summary;
        summary.is_constructor = self.body.role == Role::Constructor;
        summary.releases.extend(state.released.keys().cloned());
        let holds = summary.holds.get_or_insert_with(|| state.held.clone());
        holds.retain(|always| state.held.iter().any(|held| held.lock == always.lock));
    }
}

impl State {
    fn effective(&self) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(|held| held.suspended_by.is_none())
    }

    fn doubt(&mut self, is_meant: impl Fn(&Path) -> bool) {
        let doubted = self
            .held
            .iter_mut()
            .filter(|held| held.keeper == Keeper::Function && is_meant(&held.lock));
        doubted.for_each(|held| held.keeper = Keeper::Unknown);
    }

    fn end_scope(&mut self, first_dead: Slot) {
        self.held
            .retain(|held| !matches!(held.keeper, Keeper::Variable(slot) if slot >= first_dead));
        for held in &mut self.held {
            held.suspended_by = held.suspended_by.filter(|&slot| slot < first_dead);
        }
        self.released.retain(|_, guard| guard.is_none_or(|slot| slot < first_dead));
    }
}

/// Threads that hold the same one of these exclusively cannot deadlock each other further in.
fn gates<'a>(held: impl Iterator<Item = &'a Held>) -> BTreeSet<Path> {
    held.filter(|held| !held.is_shared).map(|held| held.lock.clone()).collect()
}
