//! Decides from the footprints of the functions how much must be compiled. Compiling costs ten times
//! what parsing does, and most code has nothing for these rules to find.

use std::collections::BTreeSet;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use coretrace_analyzer::input::Unit;
use coretrace_analyzer::{Footprint, Footprints};
use coretrace_findings::RuleInfo;
use petgraph::visit::Dfs;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::link::{self, CallGraph, Id};
use crate::rules::{self, Clue};

/// An estimate lacks the frames of system headers and what the optimizer duplicates, so one that
/// is this many times too small must still lead to a measurement.
const MARGIN: u64 = 2;

pub enum Extent {
    /// Every unit becomes machine code, which gives the figures.
    Code,
    /// The units of these source files become bitcode, and the others are left alone.
    Bitcode(BTreeSet<Arc<Path>>),
}

impl Extent {
    /// Returns the least that lets `rules` find all that they would find in everything.
    pub fn needed(footprints: &Footprints, rules: &[&RuleInfo], limit: u64) -> Extent {
        let program = Sketch::new(footprints);
        let calls = program.graph(|footprint| footprint.callees.iter());
        let mut chosen = BTreeSet::new();
        for clue in BTreeSet::from_iter(rules.iter().filter_map(|rule| rules::clue(rule))) {
            match clue {
                Clue::Depth if program.depth(&calls) >= limit / MARGIN => return Extent::Code,
                Clue::Depth => {}
                Clue::Allocation => {
                    let allocating =
                        program.functions().filter(|(_, footprint, _)| footprint.allocates);
                    chosen.extend(allocating.flat_map(|(.., sources)| sources).cloned())
                }
                Clue::Cycle => program.choose(link::cycles(&calls), &calls, &mut chosen),
                Clue::InevitableCycle => {
                    program.choose(program.inevitable_cycles(), &calls, &mut chosen)
                }
            }
        }
        Extent::Bitcode(chosen)
    }

    pub fn has_code(&self) -> bool {
        matches!(self, Extent::Code)
    }

    pub fn includes(&self, unit: &Unit) -> bool {
        match self {
            Extent::Code => true,
            Extent::Bitcode(sources) => sources.contains(&*unit.file),
        }
    }
}

/// The program as its footprints show it. All definitions of one function share an id.
struct Sketch<'a> {
    footprints: &'a Footprints,
    ids: FxHashMap<u64, Id>,
}

impl<'a> Sketch<'a> {
    fn new(footprints: &'a Footprints) -> Sketch<'a> {
        let mut ids = FxHashMap::default();
        for (footprint, _) in footprints.iter() {
            let next = ids.len();
            ids.entry(footprint.function).or_insert(next);
        }
        Sketch { footprints, ids }
    }

    fn functions(&self) -> impl Iterator<Item = (Id, &'a Footprint, &'a [Arc<Path>])> {
        self.footprints.iter().map(|(it, sources)| (self.ids[&it.function], it, sources))
    }

    fn graph<I: Iterator<Item = &'a u64>>(
        &self,
        callees: impl Fn(&'a Footprint) -> I,
    ) -> CallGraph {
        let mut graph = CallGraph::new();
        for (id, footprint, _) in self.functions() {
            graph.add_node(id);
            let defined = callees(footprint).filter_map(|callee| self.ids.get(callee));
            graph.extend(defined.map(|&callee| (id, callee)));
        }
        graph
    }

    /// The cycles in which a function has no path that is known to lead out.
    fn inevitable_cycles(&self) -> Vec<Vec<Id>> {
        let mut cycles = link::cycles(&self.graph(|it| it.callees_on_paths.iter().flatten()));
        let mut footprints = vec![Vec::new(); self.ids.len()];
        self.functions().for_each(|(id, footprint, _)| footprints[id].push(footprint));
        for cycle in &mut cycles {
            let mut before = usize::MAX;
            while mem::replace(&mut before, cycle.len()) > cycle.len() {
                let members = FxHashSet::from_iter(cycle.iter().copied());
                let stays = |path: &BTreeSet<u64>| {
                    path.iter().filter_map(|it| self.ids.get(it)).any(|it| members.contains(it))
                };
                cycle.retain(|&id| {
                    footprints[id].iter().any(|it| it.callees_on_paths.iter().all(stays))
                });
            }
        }
        cycles
    }

    /// What a cycle calls is chosen with it, since that decides whether the cycle has a way out. A
    /// callee from a header is compiled with its caller, and needs none of its other units.
    fn choose(&self, cycles: Vec<Vec<Id>>, calls: &CallGraph, chosen: &mut BTreeSet<Arc<Path>>) {
        let mut definitions = vec![Vec::new(); self.ids.len()];
        self.functions().for_each(|(id, _, sources)| definitions[id].push(sources));
        let mut search = Dfs::empty(calls);
        search.stack.extend(cycles.into_iter().flatten());
        search.stack.iter().for_each(|&id| chosen.extend(definitions[id].concat()));
        while let Some(id) = search.next(calls) {
            for &sources in &definitions[id] {
                if !sources.iter().any(|source| chosen.contains(source)) {
                    chosen.extend(sources.iter().cloned());
                }
            }
        }
    }

    /// The most that the frames on a path of calls add up to, with all of a cycle's counted once.
    fn depth(&self, calls: &CallGraph) -> u64 {
        let mut frames = vec![0; self.ids.len()];
        for (id, footprint, _) in self.functions() {
            frames[id] = footprint.frame.max(frames[id]);
        }
        let mut depths = vec![0; frames.len()];
        for members in link::components(calls) {
            let callees = members.iter().flat_map(|&id| calls.neighbors(id));
            let below = callees.map(|callee| depths[callee]).max().unwrap_or(0);
            let depth = members.iter().map(|&id| frames[id]).fold(below, u64::saturating_add);
            members.iter().for_each(|&id| depths[id] = depth);
        }
        depths.into_iter().max().unwrap_or(0)
    }
}
