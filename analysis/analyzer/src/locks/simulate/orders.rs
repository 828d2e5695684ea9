//! The orders in which a function takes locks.
//!
//! Waiting for a lock while holding another gives an [`Order`] between the two. An attempt such as
//! `try_lock` cannot wait, so it gives none. The other locks that are held exclusively at that point
//! are the order's gates: two orders that share a gate never run at once, so they cannot deadlock.
//! An order whose locks depend on parameters stays pending in the summary until a caller names them.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;

use super::{Outcome, Relock, Run, Simulation};
use crate::locks::event::{CallKind, Number, Owner, Point};
use crate::locks::model::{Circumstances, Doubt, Order, Repeat, RepeatKind};
use crate::locks::operations::Operation;
use crate::locks::path::{Path, Relation};
use crate::locks::slice::{Held, Presence, Witness};
use crate::locks::summary::Acquisition;

/// Near the roots of a large call graph, a summary knows further locks only by their
/// [nodes](Path::node). That loses the orders between two objects of one class.
const MAX_SUMMARY: usize = 4096;

/// One way in which a lock is held at an operation.
struct Holder<'a> {
    lock: &'a Path,
    held: &'a Held,
    witness: &'a Witness,
    /// Every path to the operation holds the lock.
    is_always: bool,
}

impl Simulation<'_> {
    pub(super) fn add_orders(&self, outcome: &mut Outcome) {
        for (&number, trace) in &self.reached {
            let operation = &self.operations.by_number[&number];
            let holders = self.holders(number);
            self.inherit_orders(operation, &holders, outcome);
            let is_lent =
                |run: &&Run| run.record.arrivals.get(&number).is_some_and(|it| it.can_be_lent);
            let lent = Vec::from_iter(self.runs.iter().filter(is_lent).map(|run| run.lock));
            for (lock, inner) in &operation.waits {
                let (birth, mut inner) = (self.birth(lock), inner.clone());
                inner.released.extend(lent.iter().map(|&lock| lock.clone()));
                if self.wait(number, lock, &inner, birth, &holders, outcome) && birth.is_none() {
                    let route = self.route(operation.at, number, trace, inner.route.clone());
                    self.export(lock, Acquisition { route: Some(route), ..inner }, outcome);
                }
            }
        }
        // Taking two locks of one class in both orders is how code sorts them by address.
        let pending = &mut outcome.summary.pending;
        let pairs =
            BTreeSet::from_iter(pending.iter().map(|it| (it.first.clone(), it.second.clone())));
        pending.retain(|order| {
            order.first.node() != order.second.node()
                || !pairs.contains(&(order.second.clone(), order.first.clone()))
        });
    }

    fn holders(&self, number: Number) -> Vec<Holder<'_>> {
        let mut holders = Vec::new();
        for Run { lock, record, .. } in &self.runs {
            let Some(arrivals) = record.arrivals.get(&number) else { continue };
            // A hold that the function never releases, and may not know of, is more likely a
            // callee's bug or a lock that has gone under another name.
            let is_credible = |held: &Held| {
                let is_plain =
                    held.owner != Owner::Unknown || held.through.is_none() && !lock.varies();
                held.presence == Presence::Sure && is_plain
                    || record.released.contains(&held.number)
                    || record.released_somehow.contains(&held.number)
            };
            let is_always = !arrivals.can_be_free && arrivals.holders.keys().all(is_credible);
            let credible = arrivals.holders.iter().filter(|(held, _)| is_credible(held));
            holders.extend(credible.map(|(held, witness)| Holder {
                lock,
                held,
                witness,
                is_always,
            }));
        }
        holders
    }

    /// Where the function makes the object that the lock is part of.
    fn birth(&self, lock: &Path) -> Option<Point> {
        let variable = lock.variable().filter(|_| lock.stays_inside())?;
        self.body.births.iter().find(|birth| birth.0 == variable).map(|birth| birth.1)
    }

    /// Returns whether the function can have to wait.
    fn wait(
        &self,
        number: Number,
        lock: &Path,
        acquisition: &Acquisition,
        birth: Option<Point>,
        holders: &[Holder],
        outcome: &mut Outcome,
    ) -> bool {
        let at = self.operations.by_number[&number].at;
        let by_callee = self.operations.by_number[&number].waits.iter().filter(|it| it.0 == *lock);
        let is_released = |held| by_callee.clone().any(|(_, it)| it.released.contains(held));
        let holders = || holders.iter().filter(|it| !is_released(it.lock));
        let route =
            |it: &Holder| self.route(at, number, &it.witness.trace, acquisition.route.clone());
        // Taking a lock again does not wait, if it is recursive; if not, order is not the problem.
        if let Some(holder) = holders().find(|it| it.lock == lock && it.is_always) {
            let repeat = |doubt| Repeat {
                kind: RepeatKind::Lock,
                lock: lock.clone(),
                earlier: self.spot(holder.held.at),
                held_through: holder.held.through.map(|callee| callee.body),
                at: self.spot(at),
                route: route(holder),
                doubt,
            };
            outcome.relocks.extend(relock(holder, acquisition, repeat));
            return false;
        }
        // No other thread has the lock of an object that was made under the first one.
        for first in holders().filter(|first| birth.is_none_or(|birth| birth < first.held.at)) {
            let others = holders().filter(|other| self.comes_with(other, first));
            if first.lock == lock || others.clone().any(|other| other.lock == lock) {
                continue;
            }
            let is_unsure = first.held.presence > Presence::ByResult
                || first.held.owner == Owner::Unknown
                || first.held.mistaken.is_some()
                || !first.witness.is_exact;
            let order = Order {
                first: first.lock.clone(),
                second: lock.clone(),
                is_first_shared: first.held.is_shared,
                is_second_shared: acquisition.is_shared,
                held_since: self.spot(first.held.at),
                at: self.spot(at),
                acquired_at: acquisition.at,
                gates: gates(others.filter(|other| other.lock != first.lock)),
                released: acquisition.released.clone(),
                is_unsure,
                circumstances: Circumstances::default(),
                route: route(first),
            };
            self.add_order(order, outcome);
        }
        true
    }

    /// Whether `other` is held whenever `first` is. The runs are apart, so that is taken to be so
    /// if it was when either of them was taken.
    fn comes_with(&self, other: &Holder, first: &Holder) -> bool {
        let is_held_at = |lock: &Path, number| {
            let run = self.runs.iter().find(|run| run.lock == lock);
            run.and_then(|run| run.record.arrivals.get(&number)).is_some_and(|it| !it.can_be_free)
        };
        other.is_always
            || is_held_at(other.lock, first.held.number)
            || !first.is_always && is_held_at(first.lock, other.held.number)
    }

    fn export(&self, lock: &Path, acquisition: Acquisition, outcome: &mut Outcome) {
        let acquires = &mut outcome.summary.acquires;
        let name = match lock.node() {
            None if !lock.is_parametric() => return,
            Some(node) if acquires.len() >= MAX_SUMMARY && !acquires.contains_key(lock) => node,
            _ => lock.clone(),
        };
        match acquires.entry(name) {
            Entry::Occupied(mut earlier) => {
                let earlier = earlier.get_mut();
                earlier.is_shared &= acquisition.is_shared;
                earlier.released.retain(|lock| acquisition.released.contains(lock));
            }
            Entry::Vacant(place) => _ = place.insert(acquisition),
        }
    }

    fn add_order(&self, order: Order, outcome: &mut Outcome) {
        if ![&order.first, &order.second].into_iter().chain(&order.gates).any(Path::is_parametric) {
            outcome.orders.insert(order);
        } else if outcome.summary.pending.len() < MAX_SUMMARY {
            outcome.summary.pending.insert(order);
        } else if order.first.node() == order.second.node() {
            self.body.graph.cut_short();
        } else {
            outcome.orders.insert(order);
        }
    }

    fn inherit_orders(&self, operation: &Operation, holders: &[Holder], outcome: &mut Outcome) {
        let Some(call) = operation.call else { return };
        let held = holders.iter().filter(|it| it.is_always && call.kind != CallKind::InNewThread);
        let outer_gates = gates(held.clone());
        let nodes = BTreeSet::from_iter(outer_gates.iter().filter_map(Path::node));
        for callee in &operation.callees {
            let known = outcome.gates.entry(callee.index).or_insert_with(|| nodes.clone());
            known.retain(|gate| nodes.contains(gate));
            for order in &callee.summary.pending {
                let (first, second) = (call.translate(&order.first), call.translate(&order.second));
                let released =
                    BTreeSet::from_iter(order.released.iter().map(|it| call.translate(it)));
                if released.contains(&second) || held.clone().all(|holder| *holder.lock != second) {
                    let gates = order.gates.iter().map(|gate| call.translate(gate));
                    let gates = gates.chain(outer_gates.difference(&released).cloned()).collect();
                    self.add_order(
                        Order { first, second, gates, released, ..order.clone() },
                        outcome,
                    );
                }
            }
        }
    }
}

fn relock(
    &Holder { lock, held, .. }: &Holder,
    acquisition: &Acquisition,
    repeat: impl FnOnce(Option<Doubt>) -> Repeat,
) -> Option<Relock> {
    let is_sure = held.presence <= Presence::ByResult
        && held.owner != Owner::Unknown
        && held.mistaken.is_none_or(|(_, may_be_it)| !may_be_it)
        && !lock.is_vague()
        && acquisition.released.iter().all(|other| other.relation(lock) == Relation::Distinct);
    let are_shared = held.is_shared && acquisition.is_shared;
    let mutexes = [held.mutex.filter(|_| is_sure && !are_shared)?, acquisition.mutex];
    // A callee can change a pointer on the way, or compute an index in its own way.
    let may_differ = acquisition.route.is_some() && !lock.stays_inside()
        || lock.has_computed_index() && (held.through.is_some() || acquisition.route.is_some());
    Some(Relock { repeat: repeat(may_differ.then_some(Doubt::ObjectIsSame)), mutexes })
}

/// Returns the locks that are held exclusively. Two threads cannot both be inside such a gate, so
/// they cannot deadlock each other there.
fn gates<'a>(holders: impl Iterator<Item = &'a Holder<'a>> + Clone) -> BTreeSet<Path> {
    let is_exclusive =
        |lock: &&Path| holders.clone().all(|it| it.lock != *lock || !it.held.is_shared);
    holders.clone().map(|it| it.lock).filter(is_exclusive).cloned().collect()
}
