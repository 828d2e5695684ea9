//! The most stack that each function needs, with all that it calls.

use std::collections::BTreeSet;
use std::iter;

use petgraph::visit::DfsPostOrder;

use crate::facts::{Code, Linkage, Transfer};
use crate::link::{self, CallGraph, Id, Linked};

/// What makes a figure a lower bound.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Recursion,
    DynamicAllocation,
    IndirectCall,
    UnknownCallee,
    WeakCallee,
    InlineAssembly,
    UnreadCode,
}

impl Gap {
    pub fn describe(self) -> &'static str {
        match self {
            Gap::Recursion => "recursion",
            Gap::DynamicAllocation => "dynamic allocation",
            Gap::IndirectCall => "indirect calls",
            Gap::UnknownCallee => "calls outside the inputs",
            Gap::WeakCallee => "calls of weak functions",
            Gap::InlineAssembly => "inline assembly",
            Gap::UnreadCode => "calls are not followed on this target",
        }
    }
}

#[derive(Clone, Default)]
pub struct Depth {
    pub bytes: u64,
    pub gaps: BTreeSet<Gap>,
    pub is_recursive: bool,
    pub is_called: bool,
    /// The call on the deepest path. Following these always comes to an end.
    pub next: Option<(Id, Transfer)>,
}

/// Paths do not enter a callee for which `is_left_out` holds, given its figure.
pub fn measure(program: &Linked<Code>, is_left_out: impl Fn(Id, u64) -> bool) -> Vec<Depth> {
    let ids = 0..program.functions.len();
    let mut graph = CallGraph::new();
    for id in ids.clone() {
        graph.add_node(id);
        graph.extend(calls(program, id).map(|(callee, _)| (id, callee)));
    }

    let mut depths = vec![Depth::default(); program.functions.len()];
    for (_, callee, _) in graph.all_edges().filter(|(caller, callee, _)| caller != callee) {
        depths[callee].is_called = true;
    }
    // A cycle is entered where the first of its outermost callers enters it.
    let roots = ids.clone().filter(|&id| !depths[id].is_called);
    let order = postorder(&graph, roots.chain(ids));
    for members in link::components(&graph) {
        let all_calls = || members.iter().flat_map(|&id| calls(program, id));
        // A cycle of tail calls is a loop.
        let is_recursive = all_calls()
            .any(|(callee, how)| how == Transfer::Call && members.binary_search(&callee).is_ok());
        let mut gaps: BTreeSet<_> = members.iter().flat_map(|&id| own_gaps(program, id)).collect();
        gaps.extend(all_calls().flat_map(|(callee, _)| &depths[callee].gaps));
        gaps.extend(is_recursive.then_some(Gap::Recursion));

        let mut members = members;
        members.sort_by_key(|&id| order[id]);
        for &id in &members {
            let depth = &mut depths[id];
            (depth.bytes, depth.is_recursive) = (program.functions[id].body.frame, is_recursive);
            depth.gaps.clone_from(&gaps);
        }
        // Leaving out the calls that close a cycle counts each of its frames once.
        let counts = |caller: Id, callee: Id, bytes| {
            (!is_recursive || order[callee] < order[caller]) && !is_left_out(callee, bytes)
        };
        while deepen(program, &members, counts, &mut depths) && !is_recursive {}
    }
    depths
}

/// `start`, and then each function on its deepest path.
pub fn path(depths: &[Depth], start: Id) -> impl Iterator<Item = Id> {
    iter::successors(Some(start), |&id| depths[id].next.map(|(callee, _)| callee))
}

/// Says whether any figure grew.
fn deepen(
    program: &Linked<Code>,
    members: &[Id],
    counts: impl Fn(Id, Id, u64) -> bool,
    depths: &mut [Depth],
) -> bool {
    let mut has_grown = false;
    for &id in members {
        for (callee, transfer) in calls(program, id) {
            if !counts(id, callee, depths[callee].bytes) {
                continue;
            }
            let kept = match transfer {
                Transfer::Call => program.functions[id].body.frame,
                Transfer::TailCall => 0,
            };
            let bytes = kept.saturating_add(depths[callee].bytes);
            if bytes > depths[id].bytes {
                (depths[id].bytes, depths[id].next) = (bytes, Some((callee, transfer)));
                has_grown = true;
            }
        }
    }
    has_grown
}

fn calls(program: &Linked<Code>, id: Id) -> impl Iterator<Item = (Id, Transfer)> {
    program.functions[id].body.calls.iter().flat_map(move |&(callee, transfer)| {
        program.targets[id][callee].iter().map(move |&target| (target, transfer))
    })
}

fn own_gaps(program: &Linked<Code>, id: Id) -> impl Iterator<Item = Gap> {
    let code = &program.functions[id].body;
    let is_weak = |&callee: &Id| program.functions[callee].linkage == Linkage::Overridable;
    let gaps = [
        (code.is_dynamic, Gap::DynamicAllocation),
        (code.has_indirect_call, Gap::IndirectCall),
        (program.targets[id].iter().any(Vec::is_empty), Gap::UnknownCallee),
        (program.targets[id].iter().flatten().any(is_weak), Gap::WeakCallee),
        (code.has_opaque_assembly, Gap::InlineAssembly),
        (code.is_unread, Gap::UnreadCode),
    ];
    gaps.into_iter().filter_map(|(applies, gap)| applies.then_some(gap))
}

/// For each function, when a depth-first search from `starts` is done with it.
fn postorder(graph: &CallGraph, starts: impl Iterator<Item = Id>) -> Vec<usize> {
    let (mut order, mut done) = (vec![0; graph.node_count()], 0);
    let mut search = DfsPostOrder::empty(graph);
    for start in starts {
        search.move_to(start);
        while let Some(id) = search.next(graph) {
            (order[id], done) = (done, done + 1);
        }
    }
    order
}
