//! The forward worklist engine.
//!
//! Paths that reach a block in the same state merge; those in different states stay apart. Each
//! state carries what its paths have in common about the conditions that they passed. So in
//! `if (c) lock(); ...; if (c) unlock();`, the state that holds the lock knows `c`, and never takes
//! the second `else`. The cost grows with the number of states, not of paths.

use std::collections::{BTreeMap, BTreeSet};

use super::claim::Knowledge;
use super::graph::{Graph, Step};

pub trait Analysis {
    type Event;
    type State: Clone + Default + Ord;

    /// More states than this at one block are dropped, which can only lose findings.
    const MAX_STATES: usize = 64;

    /// Called for every state that can reach the event, maybe more than once.
    fn apply(&mut self, event: &Self::Event, state: &mut Self::State);
}

pub fn run<A: Analysis>(graph: &Graph<A::Event>, analysis: &mut A) {
    let mut entries: Vec<BTreeMap<A::State, Knowledge>> = vec![BTreeMap::new(); graph.blocks.len()];
    entries[0].insert(A::State::default(), Knowledge::default());
    // Blocks are in reverse postorder, so the lowest first means few repeats.
    let mut pending = BTreeSet::from([(0, A::State::default())]);
    while let Some((index, mut state)) = pending.pop_first() {
        let (block, mut knowledge) = (&graph.blocks[index], entries[index][&state].clone());
        let is_feasible = block.steps.iter().all(|step| {
            match *step {
                Step::Event(ref event) => analysis.apply(event, &mut state),
                Step::Require(claim) if knowledge.contradicts(claim) => return false,
                Step::Require(claim) | Step::Learn(claim) => knowledge.add(claim),
                Step::Forget(subject) => knowledge.forget(subject),
            }
            true
        });
        for &next in block.successors.iter().filter(|_| is_feasible) {
            let has_room = entries[next].len() < A::MAX_STATES;
            let is_news = match entries[next].get_mut(&state) {
                Some(earlier) => earlier.keep_common(&knowledge),
                None => {
                    has_room && entries[next].insert(state.clone(), knowledge.clone()).is_none()
                }
            };
            if is_news {
                pending.insert((next, state.clone()));
            }
        }
    }
}

impl<Event> Graph<Event> {
    /// Whether a path that does not contradict itself leads to such an event.
    pub fn reaches(&self, is_wanted: impl Fn(&Event) -> bool) -> bool {
        let mut search = Reach(false);
        run(&self.map(|event| is_wanted(event).then_some(())), &mut search);
        search.0
    }
}

struct Reach(bool);

impl Analysis for Reach {
    type Event = ();
    type State = ();

    fn apply(&mut self, (): &(), (): &mut ()) {
        self.0 = true;
    }
}
