//! Tells apart the leaking paths that share an exit, as all those that `goto out` do.
//!
//! A path is known by the last jump that it took while it held the resource, provided that no path
//! through that jump goes on to a release. The `break` of an ordinary `case` is thus not to blame.
//! Remembering jumps multiplies the states, so this is a second run, for a function that is already
//! known to leak: the limit on states can cost it a jump, but never a finding.

use std::collections::{BTreeMap, BTreeSet};

use super::engine::{self, Analysis};
use super::graph::Graph;

/// An analysis of resources, each of which is known by the place that acquired it.
pub trait Holding: Analysis {
    type Place: Copy + Ord;

    fn jump(event: &Self::Event) -> Option<Self::Place>;
    fn held(state: &Self::State) -> Vec<Self::Place>;
    /// The acquisitions that were lost since the last call, each with the place of its loss.
    fn take_losses(&mut self) -> Vec<(Self::Place, Self::Place)>;
}

pub struct Losses<Place>(BTreeMap<(Place, Place), BTreeSet<Option<Place>>>);

impl<Place> Default for Losses<Place> {
    fn default() -> Self {
        Losses(BTreeMap::new())
    }
}

impl<Place: Copy + Ord> Losses<Place> {
    /// The jumps to blame for a loss at `end`, with `None` for a path that has none. Never empty.
    pub fn jumps(&self, acquired: Place, end: Place) -> BTreeSet<Option<Place>> {
        self.0.get(&(acquired, end)).cloned().unwrap_or_else(|| BTreeSet::from([None]))
    }
}

pub fn losses<A: Holding>(graph: &Graph<A::Event>, analysis: A) -> Losses<A::Place> {
    let mut run = Run { analysis, lost: BTreeSet::new(), released: BTreeSet::new() };
    engine::run(graph, &mut run);
    let ever_released = BTreeSet::from_iter(run.released.iter().map(|&(acquired, _)| acquired));
    let mut losses = Losses::default();
    for (acquired, jump, end) in run.lost {
        let is_to_blame =
            ever_released.contains(&acquired) && !run.released.contains(&(acquired, jump));
        losses.0.entry((acquired, end)).or_default().insert(jump.filter(|_| is_to_blame));
    }
    losses
}

struct Run<A: Holding> {
    analysis: A,
    /// The acquisition, the last jump and the loss.
    lost: BTreeSet<(A::Place, Option<A::Place>, A::Place)>,
    /// The acquisition and the last jump.
    released: BTreeSet<(A::Place, Option<A::Place>)>,
}

impl<A: Holding> Analysis for Run<A> {
    type Event = A::Event;
    /// With the last jump for each acquisition.
    type State = (A::State, BTreeMap<A::Place, A::Place>);

    fn apply(&mut self, event: &A::Event, (state, jumps): &mut Self::State) {
        let mut before = A::held(state);
        if let Some(jump) = A::jump(event) {
            jumps.extend(before.iter().map(|&acquired| (acquired, jump)));
        }
        self.analysis.apply(event, state);
        for (acquired, end) in self.analysis.take_losses() {
            self.lost.insert((acquired, jumps.remove(&acquired), end));
            before.retain(|&other| other != acquired);
        }
        let after = A::held(state);
        for acquired in before.into_iter().filter(|acquired| !after.contains(acquired)) {
            self.released.insert((acquired, jumps.remove(&acquired)));
        }
    }
}
