//! Joins the bodies of all units, and follows them from callees to callers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::event::{Body, Call, CallKind, Event, Role};
use super::model::{Ending, Leak, Model, Order, Spot};
use super::path::{Path, Root};
use super::simulate::{Outcome, simulate};
use crate::tree::SymbolId;

/// An edge says whether the caller starts the callee as a thread.
type CallGraph = DiGraph<(), bool>;

pub fn link(bodies: BTreeSet<Body>) -> Model {
    let mut bodies: Vec<Body> = bodies.into_iter().collect();
    unify_globals(&mut bodies);
    bodies.sort();
    bodies.dedup();
    let targets = Targets::of(&bodies);
    let calls = call_graph(&bodies, &targets);
    let callees_first = kosaraju_scc(&calls);
    let mut outcomes = simulate_all(&bodies, &targets, &calls, &callees_first);

    let mut model = Model { bodies, ..Model::default() };
    let mut entry_gates: Vec<Option<BTreeSet<Path>>> = vec![None; outcomes.len()];
    for node in callees_first.into_iter().rev().flatten() {
        let outcome = std::mem::take(&mut outcomes[node.index()]);
        let has_callers = entry_gates[node.index()].is_some();
        let gates = entry_gates[node.index()].get_or_insert_default().clone();
        for call in calls.edges(node) {
            let callee = call.target().index();
            let mut here = outcome.gates.get(&callee).cloned().unwrap_or_default();
            here.extend(gates.iter().filter(|_| !call.weight()).cloned());
            entry_gates[callee]
                .get_or_insert_with(|| here.clone())
                .retain(|gate| here.contains(gate));
        }
        model.add(node.index(), outcome, has_callers, &gates);
    }
    model
}

fn call_graph(bodies: &[Body], targets: &Targets) -> CallGraph {
    let mut graph = CallGraph::with_capacity(bodies.len(), 0);
    bodies.iter().for_each(|_| _ = graph.add_node(()));
    for (caller, body) in (0..).zip(bodies) {
        let edges = calls_of(body).flat_map(|call| {
            let callees = targets.resolve(body, call).into_iter();
            callees.map(move |callee| (caller, callee as u32, call.kind == CallKind::InNewThread))
        });
        graph.extend_with_edges(edges.collect::<BTreeSet<(u32, _, _)>>());
    }
    graph
}

/// Simulates callees before callers. In a recursion, a callee without a summary has no effect until
/// a second round.
fn simulate_all(
    bodies: &[Body],
    targets: &Targets,
    calls: &CallGraph,
    groups: &[Vec<NodeIndex>],
) -> Vec<Outcome> {
    let mut outcomes: Vec<Outcome> = bodies.iter().map(|_| Outcome::default()).collect();
    for group in groups {
        let rounds = if group.len() > 1 || calls.contains_edge(group[0], group[0]) { 2 } else { 1 };
        for index in group.iter().cycle().take(rounds * group.len()).map(|node| node.index()) {
            let body = &bodies[index];
            let callees = |call: &Call| {
                let callees = targets.resolve(body, call).into_iter();
                callees.map(|callee| (callee, &outcomes[callee].summary)).collect::<Vec<_>>()
            };
            let matters = |event: &Event| match event {
                Event::Call(call) => callees(call).iter().any(|(_, summary)| !summary.is_empty()),
                _ => event.can_affect_locks(),
            };
            if body.graph.events().any(matters) {
                outcomes[index] = simulate(index, body, &callees);
            }
            outcomes[index].summary.never_returns = body.never_returns;
        }
    }
    outcomes
}

impl Model {
    /// The nodes in `entry_gates` are held whenever the body is entered.
    fn add(
        &mut self,
        body: usize,
        outcome: Outcome,
        has_callers: bool,
        entry_gates: &BTreeSet<Path>,
    ) {
        // Callers have said which objects they pass. Without any, it can be any object.
        let pending = outcome.summary.pending.iter().filter(|_| !has_callers).cloned();
        for order in outcome.orders.into_iter().chain(pending) {
            if let Some((first, second)) = order.first.node().zip(order.second.node())
                && first != second
                && !entry_gates.contains(&second)
            {
                let gates = order.gates.iter().filter_map(Path::node).chain(entry_gates.clone());
                self.orders.push(Order { first, second, gates: gates.collect(), ..order });
            }
        }
        let Body { role, last_action, .. } = self.bodies[body];
        self.leaks.extend(outcome.leaks.into_iter().map(|(held, ending, point)| {
            Leak {
                is_certain: outcome.summary.always_holds(&held.lock),
                is_last_action: Some(held.at) >= last_action,
                turns: (outcome.losses.turns(held.at, point).into_iter())
                    .map(|turn| turn.map(|it| it.map(|point| Spot { body, point })))
                    .collect(),
                lock: held.lock,
                locked_at: Spot { body, point: held.at },
                through: held.through,
                ending,
                ends_at: Spot { body, point },
                is_main_path: ending == Ending::Return && Some(point) == outcome.last_return,
            }
        }));
        self.relied_on.extend(outcome.wrappers);
        // A lock that a lambda releases was taken by the function around it, and not by a caller.
        let releases = outcome.summary.releases.iter().filter(|_| role != Role::Lambda);
        self.released_for_callers.extend(releases.map(Path::declaration));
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
        for home in uses {
            *home = None;
        }
    }
}

/// The bodies that a call can reach.
struct Targets<'a> {
    definitions: BTreeMap<SymbolId, Sources<'a>>,
    overriders: BTreeMap<SymbolId, Sources<'a>>,
}

/// The bodies of each function in each file, with one for each way in which the file is compiled.
type Sources<'a> = BTreeMap<(SymbolId, &'a PathBuf), Vec<usize>>;

impl<'a> Targets<'a> {
    fn of(bodies: &'a [Body]) -> Targets<'a> {
        let mut targets = Targets { definitions: BTreeMap::new(), overriders: BTreeMap::new() };
        for (index, body) in bodies.iter().enumerate() {
            let add = |sources: &mut Sources<'a>| {
                sources.entry((body.symbol.id, &body.file)).or_default().push(index)
            };
            add(targets.definitions.entry(body.symbol.id).or_default());
            body.overrides
                .iter()
                .for_each(|&base| add(targets.overriders.entry(base).or_default()));
        }
        targets
    }

    /// A method without a body leads to its overrider, if there is only one. Of the functions of
    /// one name in several programs, only that in the caller's file is certain.
    fn resolve(&self, caller: &'a Body, call: &Call) -> Vec<usize> {
        let sources = self.definitions.get(&call.callee).or(self.overriders.get(&call.callee));
        let bodies = sources.and_then(|sources| match sources.len() {
            1 => sources.values().next(),
            _ => sources.get(&(call.callee, &caller.file)),
        });
        bodies.cloned().unwrap_or_default()
    }
}
