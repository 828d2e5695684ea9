//! Finds the definitions that calls between units reach, and orders them callees first.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Outline;
use super::outline::{Export, Name};
use crate::tree::SymbolId;

/// How often the functions of a recursion through several units are summarized at most. Each round
/// sees only the one before, so no result depends on an order within it.
const ROUNDS: usize = 5;

/// An exported function that another unit calls.
pub struct Definition<'a> {
    /// An index into the outlines.
    pub unit: usize,
    export: &'a Export,
}

pub struct Plan<'a> {
    outlines: &'a [Outline],
    pub definitions: Vec<Definition<'a>>,
    by_symbol: FxHashMap<SymbolId, Vec<usize>>,
}

impl Definition<'_> {
    pub fn id(&self) -> SymbolId {
        self.export.name.id
    }
}

impl<'a> Plan<'a> {
    pub fn new(outlines: &'a [Outline]) -> Plan<'a> {
        let called: FxHashSet<_> =
            outlines.iter().flat_map(|outline| &outline.imports).map(|name| name.id).collect();
        let mut plan = Plan { outlines, definitions: Vec::new(), by_symbol: FxHashMap::default() };
        for (unit, outline) in outlines.iter().enumerate() {
            for export in outline.exports.iter().filter(|it| called.contains(&it.name.id)) {
                plan.by_symbol.entry(export.name.id).or_default().push(plan.definitions.len());
                plan.definitions.push(Definition { unit, export });
            }
        }
        plan
    }

    /// The indexes of the definitions that a call may reach.
    pub fn candidates(&self, name: Name) -> impl Iterator<Item = usize> {
        let namesakes = self.by_symbol.get(&name.id).into_iter().flatten().copied();
        namesakes.filter(move |&index| self.definitions[index].export.name.may_be(name))
    }

    /// What a definition's summary depends on in other units.
    pub fn imports(&self, definition: usize) -> impl Iterator<Item = Name> {
        let Definition { unit, export } = self.definitions[definition];
        export.imports.iter().map(move |&index| self.outlines[unit].imports[index as usize])
    }

    pub fn callees(&self, definition: usize) -> impl Iterator<Item = usize> {
        self.imports(definition).flat_map(|name| self.candidates(name))
    }

    /// Returns the definitions to summarize in each stage. Those of one stage need nothing from
    /// each other.
    pub fn stages(&self) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::<(), (), usize>::default();
        self.definitions.iter().for_each(|_| _ = graph.add_node(()));
        for caller in 0..self.definitions.len() {
            graph.extend_with_edges(self.callees(caller).map(|callee| (caller, callee)));
        }
        let mut ready_at = vec![0; self.definitions.len()];
        let mut stages = BTreeMap::<usize, Vec<usize>>::new();
        for group in kosaraju_scc(&graph) {
            let callees = group.iter().flat_map(|&member| graph.neighbors(member));
            let start = callees.map(|callee| ready_at[callee.index()]).max().unwrap_or(0);
            // No unit imports what it defines, so a function alone is no recursion.
            let end = start + if group.len() > 1 { ROUNDS } else { 1 };
            for member in group {
                ready_at[member.index()] = end;
                (start..end)
                    .for_each(|stage| stages.entry(stage).or_default().push(member.index()));
            }
        }
        stages.into_values().collect()
    }
}
