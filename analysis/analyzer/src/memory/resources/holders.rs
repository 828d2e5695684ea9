//! The places that hold one resource on a path.

use super::event::TYPICAL_HANDLE;
use super::place::{Place, Root, Source, Step, Tie};
use crate::flow::Bound;

/// In ascending order, and each place once.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holders(Vec<(Place, Tie)>);

impl Holders {
    pub fn of(place: &Place) -> Holders {
        Holders(vec![(place.clone(), Tie::Same)])
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.0.iter().map(|(place, _)| place)
    }

    pub fn any(&self, test: impl FnMut(&Place) -> bool) -> bool {
        self.places().any(test)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn tie(&self, place: &Place) -> Option<Tie> {
        self.0.iter().find(|(held, _)| held == place).map(|(_, tie)| *tie)
    }

    pub fn has_same(&self, place: &Place) -> bool {
        self.tie(place) == Some(Tie::Same)
    }

    pub fn insert(&mut self, place: Place, tie: Tie) {
        if let Err(at) = self.0.binary_search_by(|(held, _)| held.cmp(&place)) {
            self.0.insert(at, (place, tie));
        }
    }

    pub fn remove(&mut self, mut test: impl FnMut(&Place) -> bool) {
        self.0.retain(|(place, _)| !test(place));
    }

    pub fn loosen(&mut self, place: &Place) {
        let moved = self.0.iter_mut().filter(|(held, _)| held == place);
        moved.for_each(|(_, tie)| *tie = Tie::Inside.max(*tie));
    }

    /// The holders that a store adds. One that cannot be named has an unknown place.
    pub fn copies(&self, target: &Place, sources: &[Source]) -> Vec<(Place, Tie)> {
        let mut copies = Vec::new();
        for (held, tie) in &self.0 {
            for source in sources {
                copies.extend(held.after(&source.place).map(|rest| match (rest, source.tie) {
                    ([], _) => (target.clone(), source.tie.max(*tie)),
                    (_, Tie::Same) => (target.join(rest), *tie),
                    _ => (Root::Unknown.into(), *tie),
                }));
            }
        }
        copies
    }

    /// Takes in a test. Returns whether it shows that there is no resource.
    pub fn test(&mut self, tested: &Place, bound: Bound) -> bool {
        if bound.admits(TYPICAL_HANDLE) {
            return false;
        }
        let is_behind = |held: &Place| {
            bound == Bound::FALSE
                && held.after(tested).is_some_and(|it| it.contains(&Step::Pointee))
        };
        let is_absent = self.has_same(tested) || self.any(is_behind);
        self.remove(|held| held == tested);
        is_absent || self.is_empty()
    }
}
