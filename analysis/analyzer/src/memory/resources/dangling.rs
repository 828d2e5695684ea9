//! A typestate analysis, which follows what one place holds beyond its release.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::contract::Reach;
use super::event::{Body, Event, Outcomes, Release};
use super::holders::Holders;
use super::place::{Place, Root, Source, Tie};
use super::{Misuse, PATH_IS_REAL, Violation};
use crate::flow::{self, Analysis, Certainty, Path};
use crate::tree::{Function, Site};

/// Each further holder can double the number of states.
const MAX_HOLDERS: usize = 3;

pub fn find(body: &Body, function: &Function) -> Vec<Misuse> {
    let mut anchors = BTreeMap::new();
    for release in body.events.iter().filter_map(|event| event.release()) {
        let may_release = release.outcomes.as_ref().is_none_or(|it| !it.released.is_empty());
        if may_release && release.source.tie == Tie::Same && !release.source.place.is_temporary() {
            anchors.entry(&release.source.place).or_insert(release);
        }
    }
    let mut found = BTreeMap::new();
    for (&anchor, release) in &anchors {
        let stores = body.events.iter().filter(|event| event.place() == Some(anchor));
        let originals = stores.flat_map(|event| event.sources()).map(|it| it.place.clone());
        let slice = body.slice(originals.chain([anchor.clone()]));
        let uses = body.events.iter().filter(|event| {
            matches!(***event, Event::Access { .. } | Event::Release(_))
                && event.place().is_some_and(|place| slice.places.contains(place))
        });
        // If a loop repeats the only release of a member, it repeats that of its object too.
        if uses.count() > 1 || anchor.base().is_none_or(|base| !anchors.contains_key(&base)) {
            let (name, (misuses, certainty)) = (&release.name, Default::default());
            let mut dangling = Dangling { body, anchor, name, found: misuses, certainty };
            flow::run(&body.graph_of(&slice, false), &mut dangling);
            for (key, mut misuse) in dangling.found {
                let is_sure =
                    |&cause: &Site| dangling.certainty.is_sure(function, cause, misuse.site);
                if !misuse.causes.iter().any(is_sure) {
                    misuse.assumption.get_or_insert(PATH_IS_REAL);
                }
                if found.get(&key).is_none_or(|known: &Misuse| known.assumption.is_some()) {
                    found.insert(key, misuse);
                }
            }
        }
    }
    found.into_values().collect()
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// The holders are the anchor and its copies.
    #[default]
    Alive,
    Null,
    /// It is released if the call gave one of certain results.
    Offered(Site, Outcomes),
    Released(Site),
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    phase: Phase,
    holders: Holders,
    is_guess: bool,
    /// Unknown code has run since the release, and may have given the anchor a new value.
    is_stale: bool,
    /// The result of the call that has released it whatever it returns.
    result: Option<Outcomes>,
    /// The event at hand has just been reported.
    has_failed: bool,
}

struct Dangling<'a> {
    body: &'a Body,
    anchor: &'a Place,
    name: &'a str,
    found: BTreeMap<(Violation, Site), Misuse>,
    certainty: Certainty,
}

impl Dangling<'_> {
    fn report(
        &mut self,
        violation: Violation,
        site: Site,
        is_guess: bool,
        state: &mut State,
        path: &Path,
    ) {
        let Phase::Released(release) = state.phase else { return };
        let assumption = match () {
            _ if state.is_guess => Some("the first call does release it"),
            _ if is_guess && violation == Violation::DoubleRelease => Some("this call releases it"),
            _ if is_guess => Some("its contents are used here"),
            _ if state.is_stale => Some("no call in between gives it a new value"),
            _ => (!path.is_exact()).then_some(PATH_IS_REAL),
        };
        let is_sure = assumption.is_none();
        let new = || Misuse {
            assumption,
            trace: path.trace(),
            ..Misuse::new(violation, self.name, site)
        };
        let misuse = self.found.entry((violation, site)).or_insert_with(new);
        if is_sure && misuse.assumption.is_some() {
            *misuse = new();
        }
        if is_sure == misuse.assumption.is_none() {
            misuse.causes.insert(release);
        }
        *state = State { has_failed: true, ..State::default() };
    }

    fn release(&mut self, release: &Release, state: &mut State, path: &mut Path) {
        let Release { source: Source { place, tie }, site, is_guess, .. } = release;
        let is_same = *tie == Tie::Same && state.holders.has_same(place);
        match (&state.phase, &release.outcomes) {
            (Phase::Null, _) => {}
            // A release that failed may be tried again.
            (Phase::Released(first), _) if is_same && first == site && release.is_checked => {}
            (Phase::Released(_), outcomes) if is_same => {
                if outcomes.as_ref().is_none_or(|it| it.held.is_empty()) {
                    self.report(Violation::DoubleRelease, *site, *is_guess, state, path);
                }
            }
            (_, outcomes) if place == self.anchor && *tie == Tie::Same => {
                if state.phase != Phase::Alive {
                    state.holders = Holders::of(place);
                }
                path.mark(*site, "it is released here");
                state.phase =
                    outcomes.clone().map_or(Phase::Released(*site), |it| Phase::Offered(*site, it));
                (state.is_guess, state.is_stale) = (*is_guess, false);
                state.result = release.result.clone();
            }
            // A use of the object that has it is reported for that object.
            _ => state.holders.remove(|held| held.is_below(place)),
        }
    }

    fn store(&self, target: &Place, sources: &[Source], is_constant: bool, state: &mut State) {
        let copies = state.holders.copies(target, sources);
        self.change(target, state);
        let is_dead = matches!(state.phase, Phase::Offered(..) | Phase::Released(_));
        if target == self.anchor && (!is_dead || state.holders.is_empty() && copies.is_empty()) {
            *state = State::default();
            match sources {
                _ if is_constant => state.phase = Phase::Null,
                [Source { place, tie: Tie::Same }]
                    if !place.is_temporary() && !place.is_below(target) =>
                {
                    state.holders = Holders::of(place)
                }
                _ => {}
            }
            return state.holders.insert(target.clone(), Tie::Same);
        }
        state
            .holders
            .remove(|held| held.is_temporary() && sources.iter().any(|it| it.place == *held));
        for (place, tie) in copies {
            if place.is_known() && tie != Tie::Perhaps && state.holders.len() < MAX_HOLDERS {
                state.holders.insert(place, tie);
            }
        }
    }

    /// Forgets the holders that a write to the target may change.
    fn change(&self, target: &Place, state: &mut State) {
        state.holders.remove(|held| {
            held.is_within(target)
                || held.may_change_with(target)
                || held.indexes().any(|index| index == *target)
        });
    }

    fn call(&self, reach: &Reach, state: &mut State) {
        let is_stale = &mut state.is_stale;
        let is_dead = matches!(state.phase, Phase::Offered(..) | Phase::Released(_));
        state.holders.remove(|held| match reach {
            _ if !self.body.exposes(held) => false,
            Reach::Only(symbols) => held.symbols().any(|it| symbols.binary_search(&it).is_ok()),
            Reach::Unknown if held == self.anchor && is_dead => {
                *is_stale = true;
                matches!(held.root, Root::Static(_))
            }
            Reach::Unknown => true,
        });
    }

    fn follow(&mut self, event: &Event, state: &mut State, path: &mut Path) {
        let holders = &mut state.holders;
        match event {
            Event::Store { target, sources, is_constant, .. } => {
                self.store(target, sources, *is_constant, state)
            }
            Event::Release(release) => self.release(release, state, path),
            Event::Access { place, is_guess, site } if holders.tie(place).is_some() => {
                self.report(Violation::UseAfterRelease, *site, *is_guess, state, path)
            }
            Event::Shift(place) if place.steps.is_empty() => self.change(place, state),
            Event::Shift(place) => holders.remove(|held| held.is_within(place)),
            Event::Disturb(place) => self.change(place, state),
            Event::Keep(place) | Event::Lend { place, .. } => {
                holders.remove(|held| held.is_below(place))
            }
            Event::Call { reach, .. } => self.call(reach, state),
            // Whoever tests it again expects that it can have changed.
            Event::Test(place, _) | Event::Compare { place, .. }
                if state.is_stale && place == self.anchor =>
            {
                holders.remove(|held| held == place)
            }
            Event::Test(place, bound) => {
                let is_anchor = place == self.anchor;
                if holders.test(place, *bound) {
                    *state = State::default();
                    if is_anchor {
                        (state.phase, state.holders) = (Phase::Null, Holders::of(place));
                    }
                }
            }
            Event::Compare { place, other, is_equal } if holders.has_same(place) => {
                match (other.as_ref().is_some_and(|other| holders.has_same(other)), is_equal) {
                    (true, false) => path.end(),
                    // It may be a block that was grown where it was.
                    (false, true) => *holders = Holders::default(),
                    _ => {}
                }
            }
            Event::Halt => path.end(),
            _ => {}
        }
    }
}

impl Analysis for Dangling<'_> {
    type Event = Rc<Event>;
    type State = State;

    fn apply(&mut self, event: &Rc<Event>, state: &mut State, path: &mut Path) {
        if let Some(result) = &mut state.result {
            result.observe(event);
            if result.released.is_empty() {
                return path.end();
            }
        }
        if let Phase::Offered(site, outcomes) = &mut state.phase {
            outcomes.observe(event);
            if outcomes.released.is_empty() {
                *state = State::default();
            } else if outcomes.held.is_empty() && outcomes.gone.is_empty() {
                state.phase = Phase::Released(*site);
            }
        }
        if state.holders.is_empty() {
            state.holders = Holders::of(self.anchor);
        }
        let released = if let Phase::Released(site) = state.phase { Some(site) } else { None };
        if let Event::Access { site, .. } | Event::Release(Release { site, .. }) = **event {
            self.certainty.innocent.extend(released.is_none().then_some(site));
        }
        self.follow(event, state, path);
        let is_over = matches!(**event, Event::Exit { .. } | Event::Halt)
            || state.holders.is_empty()
            || !matches!(state.phase, Phase::Released(_));
        if !std::mem::take(&mut state.has_failed) && is_over {
            self.certainty.harmless.extend(released);
        }
        let is_followed = match state.phase {
            Phase::Alive => state.holders.len() > 1 && state.holders.has_same(self.anchor),
            Phase::Null => state.holders.has_same(self.anchor),
            Phase::Offered(..) | Phase::Released(_) => !state.holders.is_empty(),
        };
        if !is_followed {
            *state = State::default();
        }
    }
}
