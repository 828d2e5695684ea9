//! The forward worklist engine.
//!
//! Paths that reach a block in the same state merge; those in different states stay apart. Each
//! state carries a path condition: the constraints that all of its paths have in common. So in
//! `if (c) lock(); ...; if (c) unlock();`, the state that holds the lock knows `c`, and never takes
//! the second `else`. The cost grows with the number of states, not of paths.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::{Graph, Step};
use super::path_condition::PathCondition;

pub trait Analysis {
    /// An action of the function, reduced to what this analysis cares about. That is what "event"
    /// means throughout this crate.
    type Event;
    type State: Clone + Default + Ord;

    /// More states than this at one block are dropped, which can only lose findings.
    const MAX_STATES: usize = 64;

    /// The transfer function. It is called for every state that can reach the event, at least once.
    fn apply(&mut self, event: &Self::Event, state: &mut Self::State);
}

pub fn run<A: Analysis>(graph: &Graph<A::Event>, analysis: &mut A) {
    let mut entries: Vec<BTreeMap<A::State, PathCondition>> =
        vec![BTreeMap::new(); graph.blocks.len()];
    entries[0].insert(A::State::default(), PathCondition::default());
    // Blocks are in reverse postorder, so the lowest first means few repeats.
    let mut pending = BTreeSet::from([(0, A::State::default())]);
    while let Some((index, mut state)) = pending.pop_first() {
        let (block, mut condition) = (&graph.blocks[index], entries[index][&state].clone());
        let is_feasible = block.steps.iter().all(|step| {
            match *step {
                Step::Event(ref event) => analysis.apply(event, &mut state),
                Step::Require(constraint) if condition.contradicts(constraint) => return false,
                Step::Require(constraint) | Step::Learn(constraint) => condition.add(constraint),
                Step::Forget(subject) => condition.forget(subject),
            }
            true
        });
        for &next in block.successors.iter().filter(|_| is_feasible) {
            let is_below_limit = entries[next].len() < A::MAX_STATES;
            let has_changed = match entries[next].get_mut(&state) {
                Some(earlier) => earlier.join(&condition),
                None => {
                    is_below_limit
                        && entries[next].insert(state.clone(), condition.clone()).is_none()
                }
            };
            if has_changed {
                pending.insert((next, state.clone()));
            }
        }
    }
}

impl<Event> Graph<Event> {
    /// Whether a path that does not contradict itself leads to such an event.
    pub fn reaches(&self, is_wanted: impl Fn(&Event) -> bool) -> bool {
        let mut search = Reachability { is_reached: false };
        run(&self.map(|event| is_wanted(event).then_some(())), &mut search);
        search.is_reached
    }
}

/// Notes whether any feasible path reaches an event.
struct Reachability {
    is_reached: bool,
}

impl Analysis for Reachability {
    type Event = ();
    type State = ();

    fn apply(&mut self, (): &(), (): &mut ()) {
        self.is_reached = true;
    }
}
