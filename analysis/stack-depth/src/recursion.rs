//! Finds the cycles of calls in the source, and those that nothing can leave.

use std::collections::BTreeSet;

use coretrace_findings::Location;
use petgraph::Direction;
use petgraph::algo::astar;
use petgraph::visit::{Dfs, Reversed};
use rustc_hash::FxHashMap;

use crate::facts::{Call, Linkage, Source};
use crate::link::{self, CallGraph, Id, Linked};

/// Library functions that return. Any other outside the inputs may exit, throw or jump away.
#[rustfmt::skip]
const RETURNING: &[&str] = &[
    "__fprintf_chk", "__printf_chk", "__snprintf_chk", "__sprintf_chk", "calloc", "fflush",
    "fprintf", "fputc", "fputs", "free", "fwrite", "malloc", "memcmp", "memcpy", "memmove",
    "memset", "perror", "printf", "putc", "putchar", "puts", "realloc", "snprintf", "sprintf",
    "strchr", "strcmp", "strcpy", "strlen", "strncmp",
];

/// Functions that all reach each other.
pub struct Cycle {
    pub members: Vec<Id>,
    /// No path through a member ends before it calls a member.
    pub is_endless: bool,
    /// The calls between members, in the order of their places.
    pub calls: Vec<Edge>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub location: Location,
    pub caller: Id,
    pub callee: Id,
}

impl Cycle {
    fn all_in(edges: &[Edge], is_endless: bool) -> Vec<Cycle> {
        let cycle = |members| Cycle { members, is_endless, calls: Vec::new() };
        let mut cycles: Vec<_> = link::cycles(&graph_of(edges)).into_iter().map(cycle).collect();
        let homes: FxHashMap<_, _> = (cycles.iter().enumerate())
            .flat_map(|(index, cycle)| cycle.members.iter().map(move |&id| (id, index)))
            .collect();
        let is_inside = |edge: &&Edge| {
            homes.get(&edge.caller).is_some_and(|home| homes.get(&edge.callee) == Some(home))
        };
        for edge in BTreeSet::from_iter(edges.iter().filter(is_inside)) {
            cycles[homes[&edge.caller]].calls.push(edge.clone());
        }
        cycles
    }

    /// The fewest calls that lead from `first` back to its caller.
    pub fn way_back(&self, first: &Edge) -> Vec<&Edge> {
        let graph = graph_of(&self.calls);
        let way = astar(&graph, first.callee, |id| id == first.caller, |_| 1, |_| 0);
        let ids = way.map(|(_, ids)| ids).unwrap_or_default();
        let earliest: FxHashMap<_, _> =
            self.calls.iter().rev().map(|it| ((it.caller, it.callee), it)).collect();
        ids.windows(2).map(|ids| earliest[&(ids[0], ids[1])]).collect()
    }
}

/// Finds the groups of mutually recursive functions. A group that holds an endless cycle is
/// reduced to that cycle.
pub fn cycles(program: &Linked<Source>) -> Vec<Cycle> {
    let edges_of = |id| calls(program, id).filter_map(move |call| edge(program, id, call));
    let edges: Vec<_> = (0..program.functions.len()).flat_map(edges_of).collect();
    let may_not_return = may_not_return(program, &graph_of(&edges));
    let refine = |cycle: Cycle| {
        let endless = Cycle::all_in(&inevitable_calls(program, &cycle, &may_not_return), true);
        if endless.is_empty() { vec![cycle] } else { endless }
    };
    Cycle::all_in(&edges, false).into_iter().flat_map(refine).collect()
}

fn graph_of(edges: &[Edge]) -> CallGraph {
    edges.iter().map(|edge| (edge.caller, edge.callee)).collect()
}

fn calls(program: &Linked<Source>, id: Id) -> impl Iterator<Item = &Call> {
    program.functions[id].body.blocks.iter().flat_map(|block| &block.calls)
}

/// Returns the edge for `call`, unless its callee could be one of several functions in the source.
fn edge(program: &Linked<Source>, caller: Id, call: &Call) -> Option<Edge> {
    let (&callee, others) = program.targets[caller][call.callee?].split_first()?;
    let place = |id: Id| &program.functions[id].location;
    let location = call.location.clone().or_else(|| place(caller).clone())?;
    let is_certain = others.iter().all(|&other| place(other) == place(callee));
    is_certain.then_some(Edge { location, caller, callee })
}

/// Whether `call` runs code that is neither in the inputs for certain, nor known to return.
fn is_unknown(program: &Linked<Source>, caller: Id, call: &Call) -> bool {
    let Some(callee) = call.callee else { return true };
    match edge(program, caller, call) {
        Some(edge) => program.functions[edge.callee].linkage == Linkage::Overridable,
        None => {
            !program.targets[caller][callee].is_empty()
                || !RETURNING.contains(&&*program.functions[caller].callees[callee].name)
        }
    }
}

/// The functions from which the program may exit, throw or jump away.
fn may_not_return(program: &Linked<Source>, graph: &CallGraph) -> BTreeSet<Id> {
    let is_abrupt = |&id: &Id| {
        program.functions[id].body.has_abrupt_exit
            || calls(program, id).any(|call| is_unknown(program, id, call))
    };
    let mut search = Dfs::empty(Reversed(graph));
    search.stack.extend(graph.nodes().filter(is_abrupt));
    std::iter::from_fn(|| search.next(Reversed(graph))).collect()
}

/// Returns the calls that no path avoids. This is a greatest fixed point: it starts from all the
/// members, and drops those with a way out until the rest have none.
fn inevitable_calls(program: &Linked<Source>, cycle: &Cycle, abrupt: &BTreeSet<Id>) -> Vec<Edge> {
    let mut trapped = BTreeSet::from_iter(cycle.members.iter().copied());
    let graph = graph_of(&cycle.calls);
    let mut worklist = trapped.clone();
    while let Some(id) = worklist.pop_first() {
        if trapped.contains(&id) && first_calls(program, id, &trapped, abrupt).is_none() {
            trapped.remove(&id);
            worklist.extend(graph.neighbors_directed(id, Direction::Incoming));
        }
    }
    trapped.iter().filter_map(|&id| first_calls(program, id, &trapped, abrupt)).flatten().collect()
}

/// The first call of a `trapped` function on each path through `id`, if every path has one. A path
/// with a loop before that call might stay in the loop, so it has none.
fn first_calls(
    program: &Linked<Source>,
    id: Id,
    trapped: &BTreeSet<Id>,
    abrupt: &BTreeSet<Id>,
) -> Option<Vec<Edge>> {
    let (mut found, mut flow) = (Vec::new(), CallGraph::new());
    let (mut pending, mut seen) = (vec![0], BTreeSet::from([0]));
    'blocks: while let Some(index) = pending.pop() {
        let block = program.functions[id].body.blocks.get(index)?;
        for call in &block.calls {
            let targets = &program.targets[id][call.callee?];
            if let Some(edge) = edge(program, id, call).filter(|it| trapped.contains(&it.callee)) {
                found.push(edge);
                continue 'blocks;
            }
            if is_unknown(program, id, call) || targets.iter().any(|target| abrupt.contains(target))
            {
                return None;
            }
        }
        if block.successors.is_empty() {
            return None;
        }
        flow.extend(block.successors.iter().map(|&next| (index, next)));
        pending.extend(block.successors.iter().filter(|&&next| seen.insert(next)));
    }
    link::cycles(&flow).is_empty().then_some(found)
}
