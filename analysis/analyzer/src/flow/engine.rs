//! The forward worklist engine.
//!
//! Paths that reach a block in different states stay apart, and each carries a path condition. So in
//! `if (c) lock(); ...; if (c) unlock();`, the path that holds the lock knows `c`, and never takes
//! the second `else`. Paths in the same state merge where that loses nothing that a later branch
//! could use, or else once there are too many. The cost grows with the number of states, not of
//! paths.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::graph::{Graph, Step};
use super::liveness::live_subjects;
use super::path::Path;
use super::path_condition;
use super::range::Range;
use super::trace::Label;

/// The paths that one state keeps apart at a block.
const MAX_PATHS: usize = 8;

/// A block that is run this often in one state is in a loop that may never settle by itself.
const RUNS_BEFORE_WIDENING: u32 = 24;

pub trait Analysis {
    /// An action of the function, reduced to what this analysis cares about. That is what "event"
    /// means throughout this crate.
    type Event;
    type State: Clone + Default + Ord;

    /// More states than this at one block are dropped, and the graph then says that a run
    /// [was cut short](Graph::was_cut_short).
    const MAX_STATES: usize = 256;

    /// The transfer function. It is called for every state that can reach the event, at least once.
    fn apply(&mut self, event: &Self::Event, state: &mut Self::State, path: &mut Path);
}

/// Returns whether every state was followed.
pub fn run<A: Analysis>(graph: &Graph<A::Event>, analysis: &mut A) -> bool {
    run_given(graph, analysis, &[])
}

/// Follows only the paths that the function can take with these arguments.
pub fn run_given<A: Analysis>(
    graph: &Graph<A::Event>,
    analysis: &mut A,
    arguments: &[Range],
) -> bool {
    let is_complete = explore(graph, analysis, arguments);
    if !is_complete {
        graph.cut_short();
    }
    is_complete
}

/// The same, but the graph is not told if the run is cut short.
pub(super) fn explore<A: Analysis>(
    graph: &Graph<A::Event>,
    analysis: &mut A,
    arguments: &[Range],
) -> bool {
    let (live, mut is_complete) = (live_subjects(graph), true);
    let mut start = Path::default();
    for (index, range) in arguments.iter().enumerate().take(graph.parameters) {
        start.condition.narrow(path_condition::parameter(index), range);
    }
    let mut entries: Vec<BTreeMap<A::State, Entry>> = Vec::new();
    entries.resize_with(graph.blocks.len(), BTreeMap::new);
    entries[0].entry(A::State::default()).or_default().admit(start);
    // Blocks are in reverse postorder, so the lowest first means few repeats.
    let mut pending = BTreeSet::from([(0, A::State::default())]);
    while let Some((index, before)) = pending.pop_first() {
        let block = &graph.blocks[index];
        let entry = entries[index].get_mut(&before).expect("what is pending has an entry");
        for mut path in entry.take_pending() {
            let mut state = before.clone();
            if !block.steps.iter().all(|step| take(step, analysis, &mut state, &mut path)) {
                continue;
            }
            for &next in &block.successors {
                if !entries[next].contains_key(&state) {
                    if entries[next].len() == A::MAX_STATES {
                        is_complete = false;
                        continue;
                    }
                    entries[next].insert(state.clone(), Entry::default());
                }
                let mut path = path.clone();
                path.condition.retain(|subject| live[next].contains(subject as usize));
                if entries[next].get_mut(&state).is_some_and(|entry| entry.admit(path)) {
                    pending.insert((next, state.clone()));
                }
            }
        }
    }
    is_complete
}

/// Returns whether the path goes on.
fn take<A: Analysis>(
    step: &Step<A::Event>,
    analysis: &mut A,
    state: &mut A::State,
    path: &mut Path,
) -> bool {
    match *step {
        Step::Event(ref event) => analysis.apply(event, state, path),
        Step::Fact(ref fact) => return path.condition.apply(fact),
        Step::Branch(at, branch) => path.trace.push(at, Label::Branch(branch)),
    }
    !path.has_ended
}

/// The paths that have reached a block in one state, each with whether it has yet to be run.
#[derive(Default)]
struct Entry {
    paths: Vec<(Path, bool)>,
    runs: u32,
}

impl Entry {
    fn take_pending(&mut self) -> Vec<Path> {
        self.runs += 1;
        let pending =
            |(path, is_pending): &mut (Path, bool)| mem::take(is_pending).then(|| path.clone());
        self.paths.iter_mut().filter_map(pending).collect()
    }

    /// Returns whether the path brings anything new.
    fn admit(&mut self, mut new: Path) -> bool {
        let mut known = self.paths.iter_mut().map(|(path, _)| path);
        if let Some(wider) = known.find(|known| known.condition.covers(&new.condition)) {
            let cost = |path: &Path| (!path.is_exact(), path.trace.length());
            if cost(&new) < cost(wider) && new.condition.covers(&wider.condition) {
                *wider = new;
            }
            return false;
        }
        let widens = self.runs >= RUNS_BEFORE_WIDENING;
        loop {
            self.paths.retain(|(known, _)| !new.condition.covers(&known.condition));
            let distances = self
                .paths
                .iter()
                .map(|(known, _)| known.condition.differences(&new.condition).count());
            match distances.zip(0..).min() {
                Some((distance, index))
                    if distance == 1 || widens || self.paths.len() == MAX_PATHS =>
                {
                    let (nearest, _) = self.paths.remove(index);
                    new.condition.join(&nearest.condition, widens);
                    new.trace.join(&nearest.trace);
                }
                _ => break,
            }
        }
        self.paths.push((new, true));
        true
    }
}
