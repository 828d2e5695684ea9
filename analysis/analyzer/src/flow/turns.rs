//! Tells apart the leaking paths that share an exit, as all those that `goto out` do.
//!
//! A path is known by the first turn after which no release can follow. The `break` of an ordinary
//! `case` is thus not to blame, nor is a jump within the code that cleans up. Remembering turns
//! multiplies the states, so this is a second run, for a function that is already known to leak:
//! the limit on states can cost it a turn, but never a finding.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::engine::{self, Analysis};
use super::graph::Graph;
use super::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Turn<Place> {
    pub at: Place,
    pub kind: TurnKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TurnKind {
    /// A `goto`, `break` or `continue`.
    Jump,
    /// Comes before an `if`, to show whether a release could still follow there.
    Fork,
    /// A side of an `if` that has no jump or exit of its own to be known by.
    Then,
    Else,
}

impl<Place> Turn<Place> {
    pub fn map<Other>(self, convert: impl FnOnce(Place) -> Other) -> Turn<Other> {
        Turn { at: convert(self.at), kind: self.kind }
    }
}

/// An analysis of resources, each of which is known by the place that acquired it.
pub trait Holding: Analysis {
    type Place: Copy + Ord;

    fn turn(event: &Self::Event) -> Option<Turn<Self::Place>>;
    fn held(state: &Self::State) -> Vec<Self::Place>;
    /// The acquisitions that were lost since the last call, each with the place of its loss.
    fn take_losses(&mut self) -> Vec<(Self::Place, Self::Place)>;
}

pub struct Losses<Place>(BTreeMap<(Place, Place), BTreeSet<Option<Turn<Place>>>>);

impl<Place> Default for Losses<Place> {
    fn default() -> Self {
        Losses(BTreeMap::new())
    }
}

impl<Place: Copy + Ord> Losses<Place> {
    /// The turns to blame for a loss at `end`, with `None` for a path that has none. Never empty.
    pub fn turns(&self, acquired: Place, end: Place) -> BTreeSet<Option<Turn<Place>>> {
        self.0.get(&(acquired, end)).cloned().unwrap_or_else(|| BTreeSet::from([None]))
    }
}

pub fn losses<A: Holding>(graph: &Graph<A::Event>, analysis: A) -> Losses<A::Place> {
    let mut run = Run { analysis, legs: BTreeMap::new() };
    engine::explore(graph, &mut run, &[]);
    let mut losses = Losses::default();
    for (acquired, legs) in run.legs {
        for (end, turn) in blame(&legs) {
            losses.0.entry((acquired, end)).or_default().insert(turn);
        }
    }
    losses
}

/// A path's last jump and last turn. The jump keeps what its paths know, such as an error code,
/// apart from the others through the branches that follow.
type Position<Place> = (Option<Place>, Option<Turn<Place>>);

/// What can happen to a resource between one turn and the next.
struct Leg<Place> {
    next: BTreeSet<Position<Place>>,
    previous: BTreeSet<Position<Place>>,
    losses: BTreeSet<Place>,
    releases: bool,
}

impl<Place> Default for Leg<Place> {
    fn default() -> Self {
        let (next, previous, losses) = Default::default();
        Leg { next, previous, losses, releases: false }
    }
}

type Legs<Place> = BTreeMap<Position<Place>, Leg<Place>>;

/// Each place of loss, with each turn that is to blame for it.
fn blame<Place: Copy + Ord>(legs: &Legs<Place>) -> Vec<(Place, Option<Turn<Place>>)> {
    let mut can_release = BTreeSet::new();
    let mut pending = Vec::from_iter(legs.keys().filter(|at| legs[at].releases));
    while let Some(at) = pending.pop() {
        if can_release.insert(at) {
            pending.extend(&legs[at].previous);
        }
    }
    let (mut blamed, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending = vec![((None, None), None)];
    while let Some((at, culprit)) = pending.pop() {
        let Some(leg) = legs.get(&at).filter(|_| seen.insert((at, culprit))) else { continue };
        blamed.extend(leg.losses.iter().map(|&end| (end, culprit)));
        for next in &leg.next {
            let skips_release = |turn: &Turn<Place>| match turn.kind {
                TurnKind::Jump => !can_release.is_empty(),
                TurnKind::Fork => false,
                TurnKind::Then | TurnKind::Else => can_release.contains(&at),
            };
            let turn = next.1.filter(|turn| !can_release.contains(next) && skips_release(turn));
            pending.push((*next, culprit.or(turn)));
        }
    }
    blamed
}

struct Run<A: Holding> {
    analysis: A,
    /// The legs of the paths from each acquisition.
    legs: BTreeMap<A::Place, Legs<A::Place>>,
}

impl<A: Holding> Run<A> {
    fn leg(&mut self, acquired: A::Place, at: Option<Position<A::Place>>) -> &mut Leg<A::Place> {
        self.legs.entry(acquired).or_default().entry(at.unwrap_or_default()).or_default()
    }
}

impl<A: Holding> Analysis for Run<A> {
    type Event = A::Event;
    /// The state of the inner analysis, and the position of each acquisition that is held.
    type State = (A::State, BTreeMap<A::Place, Position<A::Place>>);

    fn apply(&mut self, event: &A::Event, (state, positions): &mut Self::State, path: &mut Path) {
        let mut before = A::held(state);
        if let Some(turn) = A::turn(event) {
            for &acquired in &before {
                let from = positions.get(&acquired).copied().unwrap_or_default();
                let to = ((turn.kind == TurnKind::Jump).then_some(turn.at).or(from.0), Some(turn));
                self.leg(acquired, Some(from)).next.insert(to);
                self.leg(acquired, Some(to)).previous.insert(from);
                positions.insert(acquired, to);
            }
        }
        self.analysis.apply(event, state, path);
        for (acquired, end) in self.analysis.take_losses() {
            self.leg(acquired, positions.remove(&acquired)).losses.insert(end);
            before.retain(|&other| other != acquired);
        }
        let after = A::held(state);
        for acquired in before.into_iter().filter(|acquired| !after.contains(acquired)) {
            self.leg(acquired, positions.remove(&acquired)).releases = true;
        }
    }
}
