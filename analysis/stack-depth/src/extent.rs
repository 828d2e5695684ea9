//! Decides from the footprints of the functions how much must be compiled. Compiling costs ten times
//! what parsing does, and most code has nothing for these rules to find.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use coretrace_analyzer::input::Unit;
use coretrace_analyzer::{Footprint, Footprints};
use coretrace_findings::RuleInfo;
use petgraph::visit::Dfs;
use rustc_hash::FxHashMap;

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
        let calls = program.graph(|footprint| &footprint.callees);
        let mut chosen = vec![false; program.ids.len()];
        for clue in BTreeSet::from_iter(rules.iter().filter_map(|rule| rules::clue(rule))) {
            match clue {
                Clue::Depth if program.depth(&calls) >= limit / MARGIN => return Extent::Code,
                Clue::Depth => {}
                Clue::Allocation => program
                    .functions()
                    .for_each(|(id, footprint, _)| chosen[id] |= footprint.allocates),
                Clue::Cycle => choose_cycles(&calls, &calls, &mut chosen),
                Clue::InevitableCycle => {
                    let on_a_path = program.graph(|footprint| &footprint.callees_on_a_path);
                    choose_cycles(&on_a_path, &calls, &mut chosen);
                }
            }
        }
        let functions = program.functions().filter(|&(id, ..)| chosen[id]);
        Extent::Bitcode(functions.flat_map(|(.., sources)| sources).cloned().collect())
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

/// What a cycle calls is chosen with it, since that decides whether the cycle has a way out.
fn choose_cycles(among: &CallGraph, calls: &CallGraph, chosen: &mut [bool]) {
    let mut search = Dfs::empty(calls);
    search.stack.extend(link::cycles(among).into_iter().flatten());
    while let Some(id) = search.next(calls) {
        chosen[id] = true;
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

    fn graph(&self, callees: fn(&Footprint) -> &BTreeSet<u64>) -> CallGraph {
        let mut graph = CallGraph::new();
        for (id, footprint, _) in self.functions() {
            graph.add_node(id);
            let defined = callees(footprint).iter().filter_map(|callee| self.ids.get(callee));
            graph.extend(defined.map(|&callee| (id, callee)));
        }
        graph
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
