//! The analysis of one function, given the summaries of its callees.
//!
//! Each of its locks is followed [by itself](super::slice). The runs together give its
//! [orders](orders), its [faults](faults), and the [effects](effects) for its summary.
//!
//! A release of something that the function has not locked is a stray. It may be the caller's lock,
//! or one of the function's own under another name, so the runs that it may concern are made again
//! with that in mind.

mod effects;
mod faults;
mod orders;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::event::{Body, Event, Mutex, Number, Point};
use super::model::{Hop, Leak, Order, Repeat, Route, Spot, Through};
use super::operations::Operations;
use super::path::{Path, Relation};
use super::slice::{Record, Slice, Stray, Strays};
use super::summary::Summary;
use crate::flow::{self, Analysis, Range, Trace};
use crate::tree::SymbolId;

#[derive(Default)]
pub(super) struct Outcome {
    pub summary: Summary,
    /// The orders whose locks do not depend on the caller.
    pub orders: BTreeSet<Order>,
    pub leaks: Vec<Leak>,
    pub repeats: Vec<Repeat>,
    pub relocks: Vec<Relock>,
    /// The callees that return holding a lock which this function then releases.
    pub relied_on: BTreeSet<Through>,
    /// The locks that it passes on from a callee to its caller, by their declarations.
    pub passed_on: BTreeSet<(Option<SymbolId>, Through)>,
    /// The declarations of the locks that it releases for its caller.
    pub released_for_caller: BTreeSet<Option<SymbolId>>,
    /// For each callee, the nodes that are held at every call of it.
    pub gates: BTreeMap<usize, BTreeSet<Path>>,
}

/// A wait for a lock that is held. It is harmless if the mutex is recursive.
pub(super) struct Relock {
    pub repeat: Repeat,
    pub mutexes: [Mutex; 2],
}

pub(super) struct Simulation<'a> {
    index: usize,
    body: &'a Body,
    operations: &'a Operations<'a>,
    given: Rc<[Range]>,
    runs: Vec<Run<'a>>,
    /// The plainest path to each operation that can be reached.
    reached: BTreeMap<Number, Trace>,
}

struct Run<'a> {
    lock: &'a Path,
    strays: Strays,
    record: Record,
}

impl<'a> Simulation<'a> {
    /// Follows the paths that the function can take with these arguments.
    pub fn new(
        index: usize,
        body: &'a Body,
        operations: &'a Operations<'a>,
        given: Rc<[Range]>,
    ) -> Self {
        let mut reach = Reach { operations, reached: BTreeMap::new() };
        flow::run_given(&body.graph, &mut reach, &given);
        let reached = reach.reached;
        let mut this = Simulation { index, body, operations, given, runs: Vec::new(), reached };
        let first = Vec::from_iter(operations.locks.iter().map(|it| this.run(it, Strays::new())));
        let strays = Vec::from_iter(first.iter().map(|run| strays_for(run, &first)));
        this.runs =
            Vec::from_iter(first.into_iter().zip(strays).map(|(run, strays)| {
                if strays.is_empty() { run } else { this.run(run.lock, strays) }
            }));
        this
    }

    fn slice<'s>(&'s self, lock: &'s Path, strays: &'s Strays) -> Slice<'s> {
        let (body, operations) = (self.body, self.operations);
        Slice { body, operations, lock, strays, record: Record::default() }
    }

    fn run(&self, lock: &'a Path, strays: Strays) -> Run<'a> {
        let mut slice = self.slice(lock, &strays);
        flow::run_given(&self.body.graph, &mut slice, &self.given);
        Run { lock, record: slice.record, strays }
    }

    /// All but the faults, which a run for particular arguments would only find again.
    pub fn summarize(&self) -> Outcome {
        let mut outcome = Outcome::default();
        self.add_effects(&mut outcome);
        self.add_orders(&mut outcome);
        outcome
    }

    fn spot(&self, point: Point) -> Spot {
        Spot { body: self.index, point }
    }

    fn route(&self, at: Point, number: Number, trace: &Trace, next: Option<Route>) -> Route {
        let (at, trace, given) = (self.spot(at), trace.clone(), self.given.clone());
        Route(Rc::new(Hop { at, number, trace, given, next }))
    }
}

/// The strays of the other runs that come while `run`'s lock may be held.
fn strays_for(run: &Run, all: &[Run]) -> Strays {
    let mut strays = Strays::new();
    let record = &run.record;
    let is_kept = record.returns.keys().any(|(_, state)| !state.held.is_empty());
    let is_held = is_kept
        || !record.leaks.is_empty()
        || record.arrivals.values().any(|it| !it.holders.is_empty());
    for other in all.iter().filter(|other| is_held && other.lock != run.lock) {
        let is_namesake = run.lock.declaration() == other.lock.declaration();
        let stray = Stray { relation: run.lock.relation(other.lock), is_namesake };
        for &number in &other.record.strays {
            let known = strays.entry(number).or_insert(stray);
            if stray.relation == Relation::MayAlias || known.relation == Relation::Distinct {
                *known = stray;
            }
        }
    }
    strays
}

struct Reach<'a> {
    operations: &'a Operations<'a>,
    reached: BTreeMap<Number, Trace>,
}

impl Analysis for Reach<'_> {
    type Event = Event;
    type State = ();

    fn apply(&mut self, event: &Event, (): &mut (), path: &mut flow::Path) {
        let Some(number) = event.operation() else { return };
        self.reached.entry(number).or_insert_with(|| path.trace());
        if self.operations.by_number[&number].never_returns() {
            path.end();
        }
    }
}
