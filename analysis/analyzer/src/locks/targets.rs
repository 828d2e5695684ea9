//! Which bodies call which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use petgraph::graph::DiGraph;

use super::event::{Body, CallKind};
use crate::input::path;
use crate::tree::SymbolId;

/// An edge says whether the caller starts the callee as a thread.
pub(super) type CallGraph = DiGraph<(), bool>;

/// The bodies that a call can reach.
pub(super) struct Targets<'a> {
    definitions: BTreeMap<SymbolId, Sources<'a>>,
    overriders: BTreeMap<SymbolId, Sources<'a>>,
}

/// The bodies of each function in each file, with one for each way in which the file is compiled.
type Sources<'a> = BTreeMap<(SymbolId, &'a PathBuf), Vec<usize>>;

impl<'a> Targets<'a> {
    pub fn of(bodies: &'a [Body]) -> Targets<'a> {
        let mut targets = Targets { definitions: BTreeMap::new(), overriders: BTreeMap::new() };
        // A file that is reached by several links counts once, under its first name.
        let (mut names, mut firsts) = (BTreeMap::new(), BTreeMap::new());
        for (index, body) in bodies.iter().enumerate() {
            let first = || *firsts.entry(path::real(&body.file)).or_insert(&body.file);
            let file = *names.entry(&body.file).or_insert_with(first);
            let add = |sources: &mut Sources<'a>| {
                sources.entry((body.symbol.id, file)).or_default().push(index)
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
    pub fn resolve(&self, caller: &'a Body, callee: SymbolId) -> Vec<usize> {
        let sources = self.definitions.get(&callee).or(self.overriders.get(&callee));
        let bodies = sources.and_then(|sources| match sources.len() {
            1 => sources.values().next(),
            _ => sources.get(&(callee, &caller.file)),
        });
        bodies.cloned().unwrap_or_default()
    }

    pub fn call_graph(&self, bodies: &'a [Body]) -> CallGraph {
        let mut graph = CallGraph::with_capacity(bodies.len(), 0);
        bodies.iter().for_each(|_| _ = graph.add_node(()));
        for (caller, body) in (0..).zip(bodies) {
            let edges = body.calls().flat_map(|call| {
                let callees = self.resolve(body, call.callee).into_iter();
                callees
                    .map(move |callee| (caller, callee as u32, call.kind == CallKind::InNewThread))
            });
            graph.extend_with_edges(edges.collect::<BTreeSet<(u32, _, _)>>());
        }
        graph
    }
}
