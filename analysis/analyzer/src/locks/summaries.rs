//! Simulates the bodies from callees to callers.
//!
//! A call that passes constants for parameters which its callee branches on gets a summary of its
//! own, made for those arguments. So `control(PAUSE)` locks, and `control(RESUME)` unlocks.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::rc::Rc;

use petgraph::graph::NodeIndex;

use super::event::{Body, Call, Event};
use super::operations::{Callee, Operations};
use super::path::{Argument, Index, Path};
use super::simulate::{Outcome, Simulation};
use super::summary::Summary;
use super::targets::{CallGraph, Targets};
use crate::flow::{Bound, Range};

/// What is known of a function's arguments.
type Given = Rc<[Range]>;

pub(super) struct Summaries<'a> {
    bodies: &'a [Body],
    targets: &'a Targets<'a>,
    /// Each body's summary for any arguments.
    general: Vec<Rc<Summary>>,
    /// False while a body's recursion is being worked out.
    is_final: Vec<bool>,
    special: RefCell<BTreeMap<(usize, Given), Rc<Summary>>>,
}

impl<'a> Summaries<'a> {
    /// `groups` are the components of the call graph, with callees first.
    pub fn of(
        bodies: &'a [Body],
        targets: &'a Targets<'a>,
        calls: &CallGraph,
        groups: &[Vec<NodeIndex>],
    ) -> (Self, Vec<Outcome>) {
        let (general, is_final) = (vec![Rc::default(); bodies.len()], vec![false; bodies.len()]);
        let mut this =
            Summaries { bodies, targets, general, is_final, special: RefCell::default() };
        let mut outcomes: Vec<Outcome> = bodies.iter().map(|_| Outcome::default()).collect();
        for group in groups {
            let is_recursive = group.len() > 1 || calls.contains_edge(group[0], group[0]);
            // A callee has no effect until it has a summary, so a recursion is run until no more
            // locks turn up.
            let mut known = BTreeSet::new();
            loop {
                let before = known.len();
                for index in group.iter().map(|node| node.index()) {
                    outcomes[index] = this.simulate(index);
                    this.general[index] = Rc::new(mem::take(&mut outcomes[index].summary));
                    let Summary { acquires, effects, .. } = &*this.general[index];
                    let locks = acquires.keys().chain(effects.keys()).filter(|_| is_recursive);
                    known.extend(locks.map(|lock: &Path| (index, lock.declaration())));
                }
                if known.len() == before {
                    break;
                }
            }
            group.iter().for_each(|node| this.is_final[node.index()] = true);
        }
        (this, outcomes)
    }

    pub fn general(&self, body: usize) -> &Summary {
        &self.general[body]
    }

    fn simulate(&self, index: usize) -> Outcome {
        let body = &self.bodies[index];
        let matters = |event: &Event| match event {
            Event::Call(call) => self
                .targets
                .resolve(body, call.callee)
                .iter()
                .any(|&it| !self.general[it].is_empty()),
            _ => event.can_affect_locks(),
        };
        if !body.graph.events().any(matters) {
            return Outcome::default();
        }
        let operations = Operations::of(index, body, |call| self.callees(body, call, &[]));
        let simulation = Simulation::new(index, body, &operations, Given::default());
        let mut outcome = simulation.summarize();
        simulation.add_faults(&mut outcome);
        outcome
    }

    /// `given` are the arguments of `caller`.
    fn callees(&self, caller: &'a Body, call: &Call, given: &[Range]) -> Vec<Callee<'a>> {
        let callee = |index: usize| {
            let general = &self.general[index];
            let value = |(position, argument): (usize, &Argument)| match argument {
                _ if !general.switches.contains(&position) => Range::default(),
                Argument::Number(Index::Constant(value)) => Range::of(Bound::Is(*value)),
                _ => argument.parameter().and_then(|it| given.get(it)).cloned().unwrap_or_default(),
            };
            let can_differ =
                self.is_final[index] && !general.switches.is_empty() && !general.is_empty();
            let arguments = call.arguments.iter().enumerate().filter(|_| can_differ);
            let arguments = Given::from_iter(arguments.map(value));
            let summary = match arguments.iter().all(Range::is_everything) {
                true => general.clone(),
                false => self.special(index, arguments),
            };
            Callee { index, body: &self.bodies[index], summary }
        };
        self.targets.resolve(caller, call.callee).into_iter().map(callee).collect()
    }

    fn special(&self, index: usize, given: Given) -> Rc<Summary> {
        let key = (index, given.clone());
        if let Some(known) = self.special.borrow().get(&key) {
            return known.clone();
        }
        // A recursion that comes back to these arguments gets the general summary.
        self.special.borrow_mut().insert(key.clone(), self.general[index].clone());
        let body = &self.bodies[index];
        let operations = Operations::of(index, body, |call| self.callees(body, call, &given));
        let outcome = Simulation::new(index, body, &operations, given.clone()).summarize();
        let summary = Rc::new(outcome.summary);
        self.special.borrow_mut().insert(key, summary.clone());
        summary
    }
}
