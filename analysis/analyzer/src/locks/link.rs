//! Joins the bodies of all units, and what each shows, into the model.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use petgraph::algo::kosaraju_scc;
use petgraph::visit::EdgeRef;

use super::concurrency::Concurrency;
use super::event::{Body, Role};
use super::model::{Circumstances, Model, Order, Through};
use super::path::{Path, Root};
use super::relocks;
use super::summaries::Summaries;
use super::targets::Targets;
use crate::tree::SymbolId;

pub fn link(bodies: impl IntoIterator<Item = Body>) -> Model {
    let mut bodies = Vec::from_iter(bodies);
    unify_globals(&mut bodies);
    bodies.sort();
    bodies.dedup();
    let model = model_of(&bodies);
    Model { bodies, ..model }
}

fn model_of(bodies: &[Body]) -> Model {
    let targets = Targets::of(bodies);
    let calls = targets.call_graph(bodies);
    let callees_first = kosaraju_scc(&calls);
    let (summaries, outcomes) = Summaries::of(bodies, &targets, &calls, &callees_first);

    let (mut model, mut relocks) = (Model::default(), Vec::new());
    let (mut outcomes, mut passed_on) = (outcomes, BTreeMap::<_, Vec<_>>::new());
    let mut entry_gates: Vec<Option<BTreeSet<Path>>> = vec![None; bodies.len()];
    for &node in callees_first.iter().rev().flatten() {
        let (index, outcome) = (node.index(), mem::take(&mut outcomes[node.index()]));
        let has_callers = entry_gates[index].is_some();
        let gates = entry_gates[index].get_or_insert_default().clone();
        for call in calls.edges(node) {
            let callee = call.target().index();
            let mut here = outcome.gates.get(&callee).cloned().unwrap_or_default();
            here.extend(gates.iter().filter(|_| !call.weight()).cloned());
            entry_gates[callee]
                .get_or_insert_with(|| here.clone())
                .retain(|gate| here.contains(gate));
            model.called.insert(callee);
        }
        // Callers have said which objects they pass. Without any, it can be any object.
        let pending = summaries.general(index).pending.iter().filter(|_| !has_callers).cloned();
        model
            .orders
            .extend(outcome.orders.into_iter().chain(pending).flat_map(|it| settle(it, &gates)));
        model.leaks.extend(outcome.leaks);
        model.repeats.extend(outcome.repeats);
        relocks.extend(outcome.relocks);
        model.relied_on.extend(outcome.relied_on);
        for (declaration, callee) in outcome.passed_on {
            passed_on.entry((index, declaration)).or_default().push(callee);
        }
        // A lock that a lambda releases was taken by the function around it, and not by a caller.
        if bodies[index].role != Role::Lambda {
            model.released_for_callers.extend(outcome.released_for_caller);
        }
    }
    rely_through_callers(&mut model.relied_on, passed_on);
    model.repeats.extend(relocks::confirm(relocks, bodies, &targets, &summaries));
    if !model.orders.is_empty() {
        let concurrency = Concurrency::of(bodies, &targets, &calls, &callees_first);
        for Order { at, circumstances, .. } in &mut model.orders {
            circumstances.is_alone = concurrency.is_alone(*at);
            circumstances.is_in_main_thread = concurrency.is_in_main_thread(at.body);
        }
    }
    model.cut_short = (0..bodies.len()).filter(|&it| bodies[it].graph.was_cut_short()).collect();
    model
}

/// Names an order's locks for the whole project. `entry_gates` are held whenever its body is entered.
fn settle(order: Order, entry_gates: &BTreeSet<Path>) -> Option<Order> {
    let (first, second) = order.first.node().zip(order.second.node())?;
    let released = BTreeSet::from_iter(order.released.iter().filter_map(Path::node));
    let entry_gates = entry_gates - &released;
    let circumstances = Circumstances {
        objects: [&order.first, &order.second].map(|it| it.is_particular().then(|| it.clone())),
        is_in_one_object: order.first.is_beside(&order.second),
        ..Circumstances::default()
    };
    let gates = order.gates.iter().filter_map(Path::node).chain(entry_gates.clone()).collect();
    (first != second && !entry_gates.contains(&second)).then_some(Order {
        first,
        second,
        gates,
        circumstances,
        ..order
    })
}

/// Whoever relies on a function's lock relies on the callee that the function has it from.
fn rely_through_callers(
    relied_on: &mut BTreeSet<Through>,
    mut passed_on: BTreeMap<(usize, Option<SymbolId>), Vec<Through>>,
) {
    let mut pending = Vec::from_iter(relied_on.iter().copied());
    while let Some(Through { body, declaration, .. }) = pending.pop() {
        let callees = passed_on.remove(&(body, declaration)).into_iter().flatten();
        pending.extend(callees.filter(|&callee| relied_on.insert(callee)));
    }
}

/// A global that one file defines is the same everywhere. One that several do is each file's own.
fn unify_globals(bodies: &mut [Body]) {
    let paths = bodies.iter_mut().flat_map(Body::paths_mut);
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
