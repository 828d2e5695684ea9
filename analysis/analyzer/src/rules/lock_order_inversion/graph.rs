//! The graph of lock orders, and its cycles.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::locks::{Order, Path};
use crate::tree::SymbolId;

/// How many edges the search for a cycle that avoids gates may try from one lock.
const MAX_DETOUR_STEPS: usize = 20_000;

/// All the places that take one lock while they hold another.
#[derive(Clone)]
pub struct Edge<'a> {
    /// The orders that make this edge. A report shows the first.
    pub orders: Vec<&'a Order>,
    /// The gates that all of those orders share.
    gates: BTreeSet<&'a Path>,
    is_first_shared: bool,
    is_second_shared: bool,
}

impl<'a> Edge<'a> {
    pub fn of(order: &'a Order) -> Edge<'a> {
        let Order { is_first_shared, is_second_shared, .. } = *order;
        let gates = order.gates.iter().collect();
        Edge { orders: vec![order], gates, is_first_shared, is_second_shared }
    }

    fn add(&mut self, order: &'a Order) {
        self.orders.push(order);
        self.gates.retain(|gate| order.gates.contains(gate));
        self.is_first_shared &= order.is_first_shared;
        self.is_second_shared &= order.is_second_shared;
    }

    pub fn witness(&self) -> &'a Order {
        self.orders[0]
    }
}

pub type Locks<'a> = DiGraphMap<usize, Edge<'a>>;

/// Numbers the locks.
pub struct Nodes<'a> {
    paths: Vec<&'a Path>,
    by_declaration: BTreeMap<Option<SymbolId>, Vec<usize>>,
}

impl<'a> Nodes<'a> {
    pub fn of(orders: &'a [Order]) -> Nodes<'a> {
        let paths = orders.iter().flat_map(|order| [&order.first, &order.second]);
        let paths = Vec::from_iter(BTreeSet::from_iter(paths));
        let mut by_declaration = BTreeMap::<_, Vec<usize>>::new();
        for (index, path) in paths.iter().enumerate() {
            by_declaration.entry(path.declaration()).or_default().push(index);
        }
        Nodes { paths, by_declaration }
    }

    /// Returns the edges that `order` gives. An order on a member of any object holds for each
    /// named object too.
    pub fn pairs(&self, order: &'a Order) -> impl Iterator<Item = (usize, usize)> {
        let instances = move |lock: &'a Path| {
            let candidates = self.by_declaration[&lock.declaration()].iter().copied();
            candidates.filter(move |&at| lock == self.paths[at] || lock.generalizes(self.paths[at]))
        };
        instances(&order.first)
            .flat_map(move |from| instances(&order.second).map(move |to| (from, to)))
            .filter(|(from, to)| from != to)
    }

    pub fn graph(&self, orders: &[&'a Order]) -> Locks<'a> {
        let mut graph = Locks::new();
        for &order in orders {
            for (from, to) in self.pairs(order) {
                match graph.edge_weight_mut(from, to) {
                    Some(edge) => edge.add(order),
                    None => _ = graph.add_edge(from, to, Edge::of(order)),
                }
            }
        }
        graph
    }
}

pub fn steps(cycle: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1))
}

pub fn edges<'g, 'a>(graph: &'g Locks<'a>, cycle: &[usize]) -> Vec<&'g Edge<'a>> {
    steps(cycle).map(|step| &graph[step]).collect()
}

/// The shortest paths from one lock, as the lock from which each other one is reached.
pub struct Paths(BTreeMap<usize, Option<usize>>);

impl Paths {
    pub fn from(graph: &Locks, start: usize) -> Paths {
        let mut reached_from = BTreeMap::from([(start, None)]);
        let mut pending = VecDeque::from([start]);
        while let Some(last) = pending.pop_front() {
            let is_new = |next: &usize| !reached_from.contains_key(next);
            for next in BTreeSet::from_iter(graph.neighbors(last).filter(is_new)) {
                reached_from.insert(next, Some(last));
                pending.push_back(next);
            }
        }
        Paths(reached_from)
    }

    /// Returns the shortest path to `end`, including both of its ends.
    pub fn to(&self, end: usize) -> Option<Vec<usize>> {
        self.0.get(&end)?;
        let mut path = Vec::from_iter(iter::successors(Some(end), |at| self.0[at]));
        path.reverse();
        Some(path)
    }
}

/// Gives one cycle after another from a graph that only loses edges, so that none gets shorter.
pub struct Search {
    /// The strongly connected component of each lock on a cycle, named by its first lock.
    groups: BTreeMap<usize, usize>,
    /// For each lock: a lower bound on the length of a cycle through it, its component, and the
    /// lock.
    starts: BTreeSet<(usize, usize, usize)>,
    /// The locks from which there were too many ways to try.
    pub abandoned: BTreeSet<usize>,
}

impl Search {
    pub fn of(graph: &Locks) -> Search {
        let mut groups = BTreeMap::new();
        for members in kosaraju_scc(graph).into_iter().filter(|members| members.len() > 1) {
            let first = *members.iter().min().expect("several");
            groups.extend(members.into_iter().map(|lock| (lock, first)));
        }
        let starts = groups.iter().map(|(&lock, &group)| (2, group, lock)).collect();
        Search { starts, groups, abandoned: BTreeSet::new() }
    }

    /// Whether each of the two locks reached the other, before any edge was lost.
    pub fn are_on_a_cycle(&self, one: usize, other: usize) -> bool {
        self.groups.get(&one).is_some_and(|group| self.groups.get(&other) == Some(group))
    }

    /// Among the shortest cycles through each edge, the shortest that can deadlock.
    pub fn shortest_cycle(&mut self, graph: &Locks) -> Option<Vec<usize>> {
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
    fn cycle_from(&mut self, graph: &Locks, start: usize) -> Option<Vec<usize>> {
        let mut has_harmless_cycle = false;
        let mut reached_from = BTreeMap::from([(start, None)]);
        let mut pending = VecDeque::from([start]);
        while let Some(last) = pending.pop_front() {
            if graph.contains_edge(last, start) {
                let mut path = Vec::from_iter(iter::successors(Some(last), |at| reached_from[at]));
                path.reverse();
                if can_deadlock(&edges(graph, &path)) {
                    return Some(path);
                }
                has_harmless_cycle = true;
            }
            let is_new = |next: &usize| {
                self.groups.get(next) == self.groups.get(&start) && !reached_from.contains_key(next)
            };
            for next in BTreeSet::from_iter(graph.neighbors(last).filter(is_new)) {
                reached_from.insert(next, Some(last));
                pending.push_back(next);
            }
        }
        let (mut path, mut steps) = (vec![start], 0);
        let is_found = has_harmless_cycle && self.detour(graph, &mut path, &mut steps);
        if !is_found && steps > MAX_DETOUR_STEPS {
            self.abandoned.insert(start);
        }
        is_found.then_some(path)
    }

    /// Extends `path` to a cycle that can deadlock. The shortest way to a lock may pass a gate that
    /// a longer one avoids, so this tries all ways, depth first.
    fn detour(&self, graph: &Locks, path: &mut Vec<usize>, steps: &mut usize) -> bool {
        let (start, last) = (path[0], path[path.len() - 1]);
        let so_far = Vec::from_iter(path.windows(2).map(|step| &graph[(step[0], step[1])]));
        if !can_wait_in_turn(&so_far) {
            return false;
        }
        if graph.contains_edge(last, start) && can_deadlock(&edges(graph, path)) {
            return true;
        }
        for next in BTreeSet::from_iter(graph.neighbors(last)) {
            *steps += 1;
            if *steps <= MAX_DETOUR_STEPS
                && self.are_on_a_cycle(start, next)
                && !path.contains(&next)
            {
                path.push(next);
                if self.detour(graph, path, steps) {
                    return true;
                }
                path.pop();
            }
        }
        false
    }
}

pub fn can_deadlock(cycle: &[&Edge]) -> bool {
    can_wait_in_turn(cycle) && excludes(cycle[cycle.len() - 1], cycle[0])
}

/// Whether a thread can be at each of the edges, waiting for the thread at the next.
fn can_wait_in_turn(chain: &[&Edge]) -> bool {
    // Each edge needs a thread of its own, and two threads cannot hold one gate.
    let mut held = BTreeSet::new();
    chain.iter().flat_map(|edge| &edge.gates).all(|gate| held.insert(gate))
        && chain.windows(2).all(|pair| excludes(pair[0], pair[1]))
}

fn excludes(into: &Edge, out: &Edge) -> bool {
    !(into.is_second_shared && out.is_first_shared)
}

/// Returns the witness of the cycle's edge `index`, and that edge's orders that can deadlock with
/// the other edges.
pub fn guilty_orders<'a>(cycle: &[&Edge<'a>], index: usize) -> Vec<&'a Order> {
    let is_guilty = |order: &&'a Order| {
        let (alone, mut cycle) = (Edge::of(order), cycle.to_vec());
        cycle[index] = &alone;
        can_deadlock(&cycle)
    };
    let others = cycle[index].orders[1..].iter().copied().filter(is_guilty);
    iter::once(cycle[index].witness()).chain(others).collect()
}
