//! Joins the bodies of all units, and follows them from callees to callers.

use std::collections::{BTreeMap, BTreeSet};

use coretrace_findings::Location;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::event::{Body, Call, Event, Point};
use super::path::{Path, Root};
use super::simulate::{Ending, Outcome, simulate};
use crate::tree::SymbolId;

/// What the lock rules judge.
pub struct Model {
    bodies: Vec<Body>,
    /// Between [nodes](Path::node).
    pub orders: Vec<Order>,
    pub leaks: Vec<Leak>,
    /// The [declarations](Path::declaration) of the locks that some function releases for another.
    pub released_for_others: BTreeSet<Option<SymbolId>>,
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
    /// In the same function: the acquisition, or the call that leads to it.
    pub at: Spot,
    pub acquired_at: Spot,
    /// The other nodes that it holds exclusively.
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
    /// The path ends at the function's last return, or its closing brace.
    pub is_main_path: bool,
    /// No path returns without the lock.
    pub is_certain: bool,
}

impl Model {
    pub fn body(&self, spot: Spot) -> &Body {
        &self.bodies[spot.body]
    }

    pub fn location(&self, spot: Spot) -> Location {
        Location {
            file: self.body(spot).file.clone(),
            line: spot.point.line,
            column: spot.point.column,
        }
    }
}

pub fn link(bodies: BTreeSet<Body>) -> Model {
    let mut bodies: Vec<Body> = bodies.into_iter().collect();
    unify_globals(&mut bodies);
    let targets = Targets::of(&bodies);
    let mut calls = DiGraph::<(), ()>::with_capacity(bodies.len(), 0);
    bodies.iter().for_each(|_| _ = calls.add_node(()));
    for (caller, body) in bodies.iter().enumerate() {
        let callees: BTreeSet<_> =
            calls_of(body).filter_map(|call| targets.resolve(body, call)).collect();
        calls.extend_with_edges(callees.into_iter().map(|callee| (caller as u32, callee as u32)));
    }
    // Callees come first. In a recursion, a callee that is not yet known does nothing.
    let groups = kosaraju_scc(&calls);
    let mut outcomes: Vec<Outcome> = bodies.iter().map(|_| Outcome::default()).collect();
    for group in &groups {
        let rounds = if group.len() > 1 || calls.contains_edge(group[0], group[0]) { 2 } else { 1 };
        for index in group.iter().cycle().take(rounds * group.len()).map(|node| node.index()) {
            let body = &bodies[index];
            let callee = |call: &Call| {
                targets.resolve(body, call).map(|callee| (callee, &outcomes[callee].summary))
            };
            let matters = |event: &Event| match event {
                Event::Call(call) => callee(call).is_some_and(|(_, summary)| !summary.is_empty()),
                _ => matches!(event, Event::Acquire(_) | Event::Release(_) | Event::Adopt(..)),
            };
            if body.graph.events().any(matters) {
                outcomes[index] = simulate(index, body, &callee);
            }
        }
    }
    let mut model = Model {
        bodies,
        orders: Vec::new(),
        leaks: Vec::new(),
        released_for_others: BTreeSet::new(),
    };
    let mut entry_gates: Vec<Option<BTreeSet<Path>>> = vec![None; outcomes.len()];
    for group in groups.iter().rev() {
        for index in group.iter().map(|node| node.index()) {
            let outcome = std::mem::take(&mut outcomes[index]);
            let has_callers = entry_gates[index].is_some();
            let gates = entry_gates[index].get_or_insert_default().clone();
            for callee in calls.neighbors(NodeIndex::new(index)).map(NodeIndex::index) {
                let here = &gates | outcome.gates.get(&callee).unwrap_or(&BTreeSet::new());
                entry_gates[callee]
                    .get_or_insert_with(|| here.clone())
                    .retain(|gate| here.contains(gate));
            }
            model.add(index, outcome, has_callers, &gates);
        }
    }
    model
}

impl Model {
    /// `gates` are held whenever the body is entered.
    fn add(&mut self, body: usize, outcome: Outcome, has_callers: bool, gates: &BTreeSet<Path>) {
        // Callers have said which objects they pass. Without any, it can be any object.
        let pending = outcome.summary.pending.iter().cloned().filter(|_| !has_callers);
        for order in outcome.orders.into_iter().chain(pending) {
            if let Some((first, second)) = order.first.node().zip(order.second.node())
                && first != second
                && !gates.contains(&second)
            {
                self.orders.push(Order { first, second, gates: &order.gates | gates, ..order });
            }
        }
        self.leaks.extend(outcome.leaks.into_iter().map(|(held, ending, point)| Leak {
            is_certain: outcome.summary.always_holds(&held.lock),
            lock: held.lock,
            locked_at: Spot { body, point: held.at },
            through: held.through,
            ending,
            ends_at: Spot { body, point },
            is_main_path: ending == Ending::Return && Some(point) == outcome.last_return,
        }));
        self.released_for_others.extend(outcome.foreign_releases.iter().map(Path::declaration));
    }
}

fn calls_of(body: &Body) -> impl Iterator<Item = &Call> {
    body.graph
        .events()
        .filter_map(|event| if let Event::Call(call) = event { Some(call) } else { None })
}

/// A global that one file defines is the same everywhere. One that several do is each file's own.
fn unify_globals(bodies: &mut [Body]) {
    let paths =
        bodies.iter_mut().flat_map(|body| body.graph.events_mut()).flat_map(Event::paths_mut);
    let mut homes = BTreeMap::<SymbolId, Vec<&mut Option<u64>>>::new();
    for path in paths {
        if let Root::Named { link, home: home @ Some(_) } = &mut path.root {
            homes.entry(link.symbol.id).or_default().push(home);
        }
    }
    for uses in homes.into_values().filter(|uses| uses.iter().all(|home| *home == uses[0])) {
        uses.into_iter().for_each(|home| *home = None);
    }
}

/// The bodies that a call can reach.
struct Targets<'a> {
    bodies: &'a [Body],
    definitions: BTreeMap<SymbolId, Vec<usize>>,
    overriders: BTreeMap<SymbolId, Vec<usize>>,
}

impl<'a> Targets<'a> {
    fn of(bodies: &'a [Body]) -> Targets<'a> {
        let mut targets =
            Targets { bodies, definitions: BTreeMap::new(), overriders: BTreeMap::new() };
        for (index, body) in bodies.iter().enumerate() {
            targets.definitions.entry(body.symbol.id).or_default().push(index);
            body.overrides
                .iter()
                .for_each(|&base| targets.overriders.entry(base).or_default().push(index));
        }
        targets
    }

    /// A method without a body leads to its overrider, if there is only one. Of the functions of
    /// one name in several programs, only that in the caller's file is certain.
    fn resolve(&self, caller: &Body, call: &Call) -> Option<usize> {
        let only = |candidates: &Vec<usize>| {
            let first = &self.bodies[candidates[0]];
            let is_same = |&other: &usize| {
                (&self.bodies[other].symbol, &self.bodies[other].file)
                    == (&first.symbol, &first.file)
            };
            candidates.iter().all(is_same).then_some(candidates[0])
        };
        match self.definitions.get(&call.callee) {
            Some(candidates) => only(candidates).or_else(|| {
                candidates.iter().copied().find(|&index| self.bodies[index].file == caller.file)
            }),
            None => only(self.overriders.get(&call.callee)?),
        }
    }
}
