//! Guesses which code never runs beside other threads.
//!
//! Calls through pointers are not seen, so a guess only ever lowers an error to a warning.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::Direction::Incoming;
use petgraph::graph::NodeIndex;
use petgraph::visit::EdgeRef;

use super::event::{Body, Call, CallKind, Event, Point};
use super::model::Spot;
use super::targets::{CallGraph, Targets};
use super::vocabulary;
use crate::flow::{self, Analysis};

pub(super) struct Concurrency {
    /// For each body that is only entered before the first thread starts, the operations in it
    /// that can come after that.
    late: BTreeMap<usize, BTreeSet<Point>>,
    /// The bodies that are named like start-up or shutdown, or are only called by such.
    is_start_or_end: Vec<bool>,
    is_in_main_thread: Vec<bool>,
}

impl Concurrency {
    /// `groups` are the components of the call graph, with callees first.
    pub fn of<'a>(
        bodies: &'a [Body],
        targets: &Targets<'a>,
        calls: &CallGraph,
        groups: &[Vec<NodeIndex>],
    ) -> Concurrency {
        let mut spawns = vec![false; bodies.len()];
        for group in groups {
            let does = group.iter().any(|&node| {
                bodies[node.index()].calls().any(|call| call.kind == CallKind::InNewThread)
                    || calls.neighbors(node).any(|callee| spawns[callee.index()])
            });
            group.iter().for_each(|node| spawns[node.index()] = does);
        }
        let none = vec![false; bodies.len()];
        let mut this = Concurrency {
            late: BTreeMap::new(),
            is_start_or_end: none.clone(),
            is_in_main_thread: none.clone(),
        };
        let mut is_called_late = none;
        for &node in groups.iter().rev().flatten() {
            let (index, body) = (node.index(), &bodies[node.index()]);
            let callers = || calls.edges_directed(node, Incoming).filter(|it| it.source() != node);
            let only_from = |is_such: &dyn Fn(usize) -> bool| {
                callers().next().is_some()
                    && callers().all(|call| !call.weight() && is_such(call.source().index()))
            };
            let is_main = &*body.symbol.name == "main";
            this.is_in_main_thread[index] = is_main || only_from(&|it| this.is_in_main_thread[it]);
            this.is_start_or_end[index] =
                vocabulary::suggests_start_or_end(body.symbol.short_name())
                    || only_from(&|it| this.is_start_or_end[it]);
            let is_early = is_main && spawns[index]
                || !is_called_late[index] && only_from(&|it| this.late.contains_key(&it));
            if is_early {
                let callees = |call: &Call| targets.resolve(body, call.callee);
                let spawns = |call: &Call| {
                    call.kind == CallKind::InNewThread || callees(call).iter().any(|&it| spawns[it])
                };
                let mut search = Spawning { spawns: &spawns, late: BTreeSet::new() };
                flow::run(&body.graph, &mut search);
                let late_calls = body.calls().filter(|call| search.late.contains(&call.at));
                late_calls.flat_map(callees).for_each(|callee| is_called_late[callee] = true);
                this.late.insert(index, search.late);
            }
        }
        this
    }

    pub fn is_alone(&self, at: Spot) -> bool {
        self.is_start_or_end[at.body]
            || self.late.get(&at.body).is_some_and(|late| !late.contains(&at.point))
    }

    pub fn is_in_main_thread(&self, body: usize) -> bool {
        self.is_in_main_thread[body]
    }
}

/// Finds the operations that can follow the start of a thread.
struct Spawning<'a> {
    spawns: &'a dyn Fn(&Call) -> bool,
    late: BTreeSet<Point>,
}

impl Analysis for Spawning<'_> {
    type Event = Event;
    type State = bool;

    fn apply(&mut self, event: &Event, has_spawned: &mut bool, _: &mut flow::Path) {
        match event {
            Event::Acquire(acquire) if *has_spawned => _ = self.late.insert(acquire.at),
            Event::Call(call) if *has_spawned => _ = self.late.insert(call.at),
            Event::Call(call) => *has_spawned = (self.spawns)(call),
            _ => {}
        }
    }
}
