//! Joins the functions of all units as a linker would.

use std::collections::BTreeSet;

use coretrace_findings::Location;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::{Definition, Linkage};

/// An index into [`Linked::functions`].
pub type Id = usize;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub name: String,
    /// The unit whose definition is meant, where that is settled before linking.
    unit: Option<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Function<Body> {
    pub symbol: Symbol,
    pub linkage: Linkage,
    pub location: Option<Location>,
    pub callees: Vec<Symbol>,
    pub body: Body,
}

/// Collects functions. One that a header gives to many units is kept once.
#[derive(Default)]
pub struct Linker<Body>(BTreeSet<Function<Body>>);

pub struct Linked<Body> {
    /// The functions, in the order of their symbols.
    pub functions: Vec<Function<Body>>,
    /// For each callee of each function, the definitions that it may mean.
    pub targets: Vec<Vec<Vec<Id>>>,
}

impl<Body: Ord> Linker<Body> {
    /// Adds the definitions of one unit. Units may be added in any order.
    pub fn add(&mut self, unit: usize, definitions: Vec<Definition<Body>>) {
        let settled =
            definitions.iter().filter(|it| matches!(it.linkage, Linkage::Local | Linkage::Strong));
        let settled: FxHashSet<_> = settled.map(|it| it.symbol.clone()).collect();
        let bind = |name: String| Symbol { unit: settled.contains(&name).then_some(unit), name };
        for Definition { symbol, linkage, location, callees, body } in definitions {
            let callees = callees.into_iter().map(bind).collect();
            self.0.insert(Function { symbol: bind(symbol), linkage, location, callees, body });
        }
    }

    pub fn link(self) -> Linked<Body> {
        let functions = Vec::from_iter(self.0);
        let mut exported = FxHashMap::<_, Vec<_>>::default();
        for (id, function) in functions.iter().enumerate() {
            if function.linkage != Linkage::Local {
                let is_strong = function.linkage == Linkage::Strong;
                exported.entry((&function.symbol.name, is_strong)).or_default().push(id);
            }
        }
        // A symbol has several definitions if the inputs hold several programs, or if the copies of
        // an inline function differ.
        let resolve = |symbol: &Symbol| {
            if symbol.unit.is_some() {
                let first = functions.partition_point(|it| it.symbol < *symbol);
                return (first..functions.partition_point(|it| it.symbol <= *symbol)).collect();
            }
            let named = |is_strong| exported.get(&(&symbol.name, is_strong)).cloned();
            named(true).or_else(|| named(false)).unwrap_or_default()
        };
        let targets_of = |function: &Function<Body>| function.callees.iter().map(resolve).collect();
        Linked { targets: functions.iter().map(targets_of).collect(), functions }
    }
}

pub type CallGraph = DiGraphMap<Id, ()>;

/// The groups of functions that all reach each other, callees first.
pub fn components(graph: &CallGraph) -> Vec<Vec<Id>> {
    // Unlike Tarjan's algorithm in this library, it does not recurse.
    let mut components = kosaraju_scc(graph);
    components.iter_mut().for_each(|members| members.sort());
    components
}

pub fn cycles(graph: &CallGraph) -> Vec<Vec<Id>> {
    let mut components = components(graph);
    components.retain(|it| it.len() > 1 || graph.contains_edge(it[0], it[0]));
    components
}
