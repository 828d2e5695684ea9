use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::{iter, ptr};

use coretrace_findings::{RuleInfo, Severity};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::{Audience, Check, Finding, Rule};
use crate::locks::{Model, Order, Path};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "lock-order-inversion",
        severity: Severity::Error,
        cwe: Some(833),
        summary: "Mutexes are taken in orders that can deadlock, maybe in different files",
        explanation: "\
One piece of code waits for B while it holds A, and another waits for A while it holds B; or a longer
ring does the same. If they run at once, each waits for the other for ever.

    void pay()    { std::lock_guard a(accounts); std::lock_guard b(ledger); }
    void report() { std::lock_guard b(ledger);   std::lock_guard a(accounts); }

Choose one order and keep to it, or take both at once with `std::scoped_lock` or `std::lock`.

The orders of all files make one graph, which includes the locks taken in callees. The shortest cycle
is reported, with the place of each edge, and then any cycle that is left without those edges. A
member mutex whose object is not known stands for that member of every object. A suppression comment
on any edge's line removes that edge.

Not reported: `try_lock`, a lock that both sides only share, and a cycle of which two edges are
taken under the same outer mutex.",
    },
    check: Check::Locks(check),
};

/// All the places that take one lock while they hold another.
#[derive(Clone)]
struct Edge<'a> {
    /// The one to show.
    witness: &'a Order,
    /// What goes for every one of them.
    gates: BTreeSet<&'a Path>,
    is_first_shared: bool,
    is_second_shared: bool,
}

type Locks<'a> = DiGraphMap<usize, Edge<'a>>;

fn check(model: &Model, audience: &Audience) -> Vec<Finding> {
    let nodes: BTreeSet<&Path> =
        model.orders.iter().flat_map(|order| [&order.first, &order.second]).collect();
    let nodes: Vec<&Path> = nodes.into_iter().collect();
    let mut graph = graph(model, audience, &nodes);
    let (mut findings, mut shown) = (Vec::new(), BTreeSet::new());
    // One order stands for an edge between each pair of named objects.
    let mut edges_of = BTreeMap::<_, Vec<_>>::new();
    for (from, to, edge) in graph.all_edges() {
        edges_of.entry(ptr::from_ref(edge.witness)).or_default().push((from, to));
    }
    let mut search = Search::of(&graph);
    while let Some(cycle) = search.shortest_cycle(&graph) {
        let witnesses: Vec<&Order> = steps(&cycle).map(|step| graph[step].witness).collect();
        for &(from, to) in witnesses.iter().flat_map(|&order| &edges_of[&ptr::from_ref(order)]) {
            graph.remove_edge(from, to);
        }
        // The same lines make a cycle for each instantiation of a template.
        let lines = witnesses
            .iter()
            .map(|order| [order.at, order.acquired_at].map(|spot| model.location(spot)));
        if shown.insert(lines.collect::<BTreeSet<_>>()) {
            findings.extend(finding(model, audience, witnesses));
        }
    }
    findings
}

fn graph<'a>(model: &'a Model, audience: &Audience, nodes: &[&'a Path]) -> Locks<'a> {
    let mut by_declaration = BTreeMap::<_, Vec<usize>>::new();
    nodes.iter().enumerate().for_each(|(index, node)| {
        by_declaration.entry(node.declaration()).or_default().push(index)
    });
    // What goes for a member of any object goes for each object that the project names.
    let instances = |lock: &'a Path| {
        let candidates = by_declaration[&lock.declaration()].iter().copied();
        candidates.filter(move |&index| lock == nodes[index] || lock.generalizes(nodes[index]))
    };
    let is_suppressed = |order: &Order| {
        [order.at, order.acquired_at]
            .iter()
            .any(|&spot| (audience.is_suppressed)(&model.location(spot)))
    };
    let mut orders: Vec<&Order> =
        model.orders.iter().filter(|order| !is_suppressed(order)).collect();
    orders.sort_by_cached_key(|order| {
        let location = model.location(order.at);
        (
            !(audience.is_reported)(&location),
            !order.gates.is_empty(),
            order.at != order.acquired_at,
            location,
            *order,
        )
    });
    let mut graph = Locks::new();
    for order in orders {
        let pairs = instances(&order.first)
            .flat_map(|from| instances(&order.second).map(move |to| (from, to)));
        for (from, to) in pairs.filter(|(from, to)| from != to) {
            let Order { is_first_shared, is_second_shared, .. } = *order;
            if let Some(edge) = graph.edge_weight_mut(from, to) {
                edge.gates.retain(|gate| order.gates.contains(gate));
                edge.is_first_shared &= is_first_shared;
                edge.is_second_shared &= is_second_shared;
            } else {
                let gates = order.gates.iter().collect();
                graph.add_edge(
                    from,
                    to,
                    Edge { witness: order, gates, is_first_shared, is_second_shared },
                );
            }
        }
    }
    graph
}

fn steps(cycle: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1))
}

/// Gives one cycle after another from a graph that only loses edges, so that none gets shorter.
struct Search {
    /// For each lock on a cycle, the first of the locks that it both reaches and is reached from.
    groups: BTreeMap<usize, usize>,
    /// The least length that a cycle through a lock can still have, its group, and that lock.
    starts: BTreeSet<(usize, usize, usize)>,
}

impl Search {
    fn of(graph: &Locks) -> Search {
        let mut groups = BTreeMap::new();
        for members in kosaraju_scc(graph).into_iter().filter(|members| members.len() > 1) {
            let first = *members.iter().min().expect("several");
            groups.extend(members.into_iter().map(|lock| (lock, first)));
        }
        Search { starts: groups.iter().map(|(&lock, &group)| (2, group, lock)).collect(), groups }
    }

    /// Among the shortest cycles through each edge, the shortest that can deadlock.
    fn shortest_cycle(&mut self, graph: &Locks) -> Option<Vec<usize>> {
        loop {
            let (least, group, start) = self.starts.pop_first()?;
            let Some(cycle) = self.cycle_from(graph, start) else { continue };
            self.starts.insert((cycle.len(), group, start));
            if cycle.len() <= least {
                return Some(cycle);
            }
        }
    }

    /// A breadth-first search.
    fn cycle_from(&self, graph: &Locks, start: usize) -> Option<Vec<usize>> {
        let mut reached_from = BTreeMap::from([(start, None)]);
        let mut pending = VecDeque::from([start]);
        while let Some(last) = pending.pop_front() {
            if graph.contains_edge(last, start) {
                let mut path = Vec::from_iter(iter::successors(Some(last), |at| reached_from[at]));
                path.reverse();
                if can_deadlock(graph, &path) {
                    return Some(path);
                }
            }
            let is_new = |next: &usize| {
                self.groups.get(next) == self.groups.get(&start) && !reached_from.contains_key(next)
            };
            for next in BTreeSet::from_iter(graph.neighbors(last).filter(is_new)) {
                reached_from.insert(next, Some(last));
                pending.push_back(next);
            }
        }
        None
    }
}

fn can_deadlock(graph: &Locks, cycle: &[usize]) -> bool {
    let edges: Vec<&Edge> = steps(cycle).map(|step| &graph[step]).collect();
    let pairs = || edges.iter().zip(edges.iter().cycle().skip(1));
    // Each edge needs a thread of its own, and two threads cannot hold one gate.
    let mut held = BTreeSet::new();
    let is_gated = edges.iter().flat_map(|edge| &edge.gates).any(|gate| !held.insert(gate));
    let is_only_shared = pairs().any(|(into, out)| into.is_second_shared && out.is_first_shared);
    !is_gated && !is_only_shared
}

fn finding(model: &Model, audience: &Audience, mut cycle: Vec<&Order>) -> Option<Finding> {
    let reported =
        (0..cycle.len()).filter(|&index| (audience.is_reported)(&model.location(cycle[index].at)));
    // Going by name, the place stays the same when code moves.
    let start = reported
        .min_by_key(|&index| (cycle[index].first.to_string(), model.location(cycle[index].at)))?;
    cycle.rotate_left(start);
    let ring: Vec<_> =
        cycle.iter().chain(&cycle[..1]).map(|order| format!("'{}'", order.first)).collect();
    let message =
        format!("these locks are taken in an order that can deadlock: {}", ring.join(" -> "));
    let function = |order: &Order| &model.body(order.at).symbol.name;
    let mut finding = Finding::new(model.location(cycle[0].at), function(cycle[0]), message);
    for order in cycle {
        let (Order { first, second, .. }, name) = (order, function(order));
        let how = if order.at == order.acquired_at { "here" } else { "through this call" };
        finding = finding
            .with_note(model.location(order.held_since), format!("'{name}' takes '{first}' here"))
            .with_note(
                model.location(order.at),
                format!("and, holding it, takes '{second}' {how}"),
            );
        if order.at != order.acquired_at {
            let callee = &model.body(order.acquired_at).symbol.name;
            finding = finding.with_note(
                model.location(order.acquired_at),
                format!("which locks it here, in '{callee}'"),
            );
        }
    }
    Some(finding)
}
