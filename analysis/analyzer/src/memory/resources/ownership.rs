//! A typestate analysis, which follows one resource from where a function gets it to where it is
//! released, handed on or lost. Whatever cannot be followed counts as handed on.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::{mem, ptr};

use super::contract::{Family, Reach};
use super::event::{Acquisition, Body, Event, Outcomes, Release, watch};
use super::holders::Holders;
use super::place::{Place, Root, Source, Step, Tie};
use crate::flow::{Analysis, Bound, Holding, Path, Range, Trace, Turn};
use crate::tree::Site;

/// Each further holder can double the number of states.
const MAX_HOLDERS: usize = 5;

pub enum Start<'a> {
    /// The caller has it, in these places.
    Entry(Holders),
    /// Each takes the place of the one before.
    At(Vec<&'a Acquisition>),
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    #[default]
    Idle,
    Held,
    /// A test has shown that there is none.
    Absent,
    Kept,
    Released {
        family: Option<Family>,
        is_guess: bool,
    },
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    pub phase: Phase,
    pub holders: Holders,
    /// The index of its acquisition among those at the start, and that one's site.
    pub origin: Option<(usize, Site)>,
    pub proviso: Option<Proviso>,
    pub doubt: Option<Doubt>,
}

/// Whether it is held depends on a result that the path has not yet looked at closely enough.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Proviso {
    pub outcomes: Outcomes,
    /// The call is the one that acquires it, so a use shows that it is held.
    pub is_acquisition: bool,
    /// What it is if the call has released it.
    pub released: Phase,
}

/// Unknown code may have kept it. That is disproved if the function goes on to release it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Doubt {
    site: Site,
    answer: Option<Place>,
    /// What the path knows of that code's result.
    result: Range,
}

pub struct Loss {
    pub acquired: Site,
    pub end: Site,
    doubt: Option<Doubt>,
    pub trace: Trace,
}

pub struct Mismatch {
    pub release: Rc<Event>,
    pub is_exact: bool,
    pub trace: Trace,
}

/// How a path leaves the function.
pub struct Ending {
    pub state: State,
    pub result: Range,
    pub arguments: Vec<Range>,
}

pub struct Ownership<'a> {
    body: &'a Body,
    start: &'a Start<'a>,
    /// The number of the function's parameters, if the endings are wanted.
    parameters: Option<usize>,
    /// The locals that point to what the function made itself, which other code cannot know of.
    made: BTreeSet<Root>,
    losses: Vec<Loss>,
    /// The doubts that a release has followed.
    pub disproved: BTreeSet<Doubt>,
    pub mismatches: BTreeMap<Site, Mismatch>,
    /// A release of its own family has been seen.
    pub is_matched: bool,
    pub endings: Vec<Ending>,
}

impl<'a> Ownership<'a> {
    pub fn new(body: &'a Body, start: &'a Start, parameters: Option<usize>) -> Ownership<'a> {
        let made = body.acquisitions().map(|it| &it.place);
        let made = made.filter(|place| place.steps.is_empty() && place.is_private());
        Ownership {
            body,
            start,
            parameters,
            made: made.map(|place| place.root).collect(),
            losses: Vec::new(),
            disproved: BTreeSet::new(),
            mismatches: BTreeMap::new(),
            is_matched: false,
            endings: Vec::new(),
        }
    }

    /// Takes the losses so far that are beyond doubt.
    pub fn sure_losses(&mut self) -> Vec<Loss> {
        let is_disproved = |doubt: &Doubt| {
            // Code that keeps what it is given does so when it succeeds.
            let has_failed = Range::of(Bound::Below(0)).contains(&doubt.result);
            let mut same = self.disproved.iter().filter(|other| other.site == doubt.site);
            same.any(|other| has_failed || other.result.meets(&doubt.result))
        };
        let losses = mem::take(&mut self.losses).into_iter();
        losses.filter(|loss| loss.doubt.as_ref().is_none_or(is_disproved)).collect()
    }

    fn begin(&self, acquisition: &Acquisition, state: &mut State, path: &mut Path) {
        let Start::At(wanted) = self.start else { return };
        let Some(index) = wanted.iter().position(|it| ptr::eq(*it, acquisition)) else {
            return;
        };
        let Acquisition { site, ref place, ref outcomes, .. } = *acquisition;
        path.mark(site, "it is acquired here");
        let proviso = |outcomes| Proviso { outcomes, is_acquisition: true, released: Phase::Kept };
        let doubt = || Doubt { site, answer: None, result: Range::default() };
        *state = State {
            phase: if is_nameable(place) { Phase::Held } else { Phase::Kept },
            holders: Holders::of(place),
            origin: Some((index, site)),
            proviso: outcomes.clone().map(proviso),
            doubt: acquisition.is_doubtful.then(doubt),
        };
    }

    fn lose(&mut self, end: Site, state: &mut State, path: &Path) {
        if let (Some((_, acquired)), None) = (state.origin, &state.proviso) {
            self.losses.push(Loss {
                acquired,
                end,
                doubt: state.doubt.clone(),
                trace: path.trace(),
            });
        }
        state.finish(Phase::Kept);
    }

    fn store(
        &mut self,
        target: &Place,
        sources: &[Source],
        site: Site,
        state: &mut State,
        path: &Path,
    ) {
        let holders = &mut state.holders;
        let copies = holders.copies(target, sources);
        // The object that has it loses its name, but may have others.
        let is_behind =
            |held: &Place| held.after(target).is_some_and(|it| it.contains(&Step::Pointee));
        let has_twin = |held: &Place| holders.any(|it| it.resembles(held) && !it.is_within(target));
        let is_unnamed = holders.any(|held| is_behind(held) && !has_twin(held));
        let is_taken = sources.iter().any(|it| holders.any(|held| held.resembles(&it.place)))
            && copies.is_empty();
        if is_unnamed || is_taken || copies.iter().any(|(place, _)| !is_nameable(place)) {
            return state.finish(Phase::Kept);
        }
        let is_moved = |held: &Place| {
            sources.iter().any(|it| {
                it.place.is_temporary() && it.place.steps.is_empty() && held.is_within(&it.place)
            })
        };
        holders.remove(|held| held.is_within(target) || is_moved(held) && !copies.is_empty());
        copies.into_iter().for_each(|(place, tie)| holders.insert(place, tie));
        if holders.is_empty() {
            self.lose(site, state, path);
        } else if holders.len() > MAX_HOLDERS {
            self.body.graph.cut_short();
            state.finish(Phase::Kept);
        }
    }

    fn release(&mut self, event: &Rc<Event>, release: &Release, state: &mut State, path: &Path) {
        let Source { place, tie } = &release.source;
        let Some(tie) = state.holders.tie(place).map(|held| held.max(*tie)) else {
            return self.release_other(release, state, path);
        };
        let may_release = release.outcomes.as_ref().is_none_or(|it| !it.released.is_empty());
        if may_release {
            self.disproved.extend(state.doubt.clone());
        }
        let family = release.family.clone().filter(|_| tie == Tie::Same);
        if let (Start::At(acquisitions), Some((index, _)), Some(family)) =
            (self.start, state.origin, &family)
            && may_release
            && let Some(own) = &acquisitions[index].family
        {
            self.is_matched |= own == family;
            if own != family {
                let is_exact = path.is_exact() && state.proviso.is_none() && !release.is_guess;
                let mismatch = Mismatch { release: event.clone(), is_exact, trace: path.trace() };
                self.mismatches.entry(release.site).or_insert(mismatch);
            }
        }
        let released = match tie {
            Tie::Perhaps => Phase::Kept,
            _ => Phase::Released { family, is_guess: release.is_guess || tie == Tie::Inside },
        };
        match release.outcomes.clone() {
            _ if state.proviso.as_ref().is_some_and(|it| !it.is_acquisition) => {
                state.finish(Phase::Kept)
            }
            Some(outcomes) => {
                state.proviso = Some(Proviso { outcomes, is_acquisition: false, released })
            }
            None => state.finish(released),
        }
    }

    /// What is released may be the object that has it.
    fn release_other(&mut self, release: &Release, state: &mut State, path: &Path) {
        let Source { place, tie } = &release.source;
        let holders = &mut state.holders;
        let is_member = |held: &Place| held.base().is_some_and(|base| base == *place);
        let is_sure = release.outcomes.is_none() && *tie == Tie::Same && !release.is_guess;
        if holders.any(|held| {
            held.resembles(place) || held.is_below(place) && !(is_sure && is_member(held))
        }) {
            return state.finish(Phase::Kept);
        }
        let Some(member) = holders.places().find(|held| is_member(held)).cloned() else { return };
        holders.remove(|held| *held == member || held.resembles(&member));
        if holders.is_empty() {
            self.lose(release.site, state, path);
        }
    }

    fn is_reached(&self, held: &Place, reach: &Reach, has_objects: bool) -> bool {
        let is_unknown_elsewhere = held.root == Root::Returned || self.made.contains(&held.root);
        self.body.exposes(held)
            && !is_unknown_elsewhere
            && match reach {
                Reach::Only(symbols) => held.symbols().any(|it| symbols.binary_search(&it).is_ok()),
                Reach::Unknown => has_objects || matches!(held.root, Root::Static(_)),
            }
    }

    fn follow(&mut self, event: &Rc<Event>, state: &mut State, path: &mut Path) {
        state.observe(event);
        if state.phase != Phase::Held {
            return;
        }
        let holders = &mut state.holders;
        let covers =
            |place: &Place| holders.any(|held| held.is_within(place) || held.resembles(place));
        match &**event {
            Event::Store { target, sources, site, .. } => {
                self.store(target, sources, *site, state, path)
            }
            Event::Release(release) => self.release(event, release, state, path),
            Event::Keep(place) | Event::Disturb(place) | Event::Blur(place) if covers(place) => {
                state.finish(Phase::Kept)
            }
            Event::Lend { place, answer, site } if covers(place) => {
                // A stored result may yet be tested.
                let is_open = |it: &Doubt| it.answer.as_ref().is_some_and(|at| !at.is_temporary());
                if answer.is_some() || !state.doubt.as_ref().is_some_and(is_open) {
                    let result = Range::default();
                    state.doubt = Some(Doubt { site: *site, answer: answer.clone(), result });
                }
            }
            Event::Shift(place) if holders.any(|held| held.is_below(place)) => {
                state.finish(Phase::Kept)
            }
            Event::Shift(place) => holders.loosen(place),
            Event::Access { place, .. } if holders.has_same(place) => state.confirm(),
            Event::Test(place, bound) => {
                if holders.test(place, *bound) {
                    state.finish(Phase::Absent);
                } else if *bound == Bound::TRUE && holders.has_same(place) && !place.is_temporary()
                {
                    state.confirm();
                }
            }
            Event::Compare { place, other, is_equal } if holders.has_same(place) => {
                match (other.as_ref().is_some_and(|other| holders.has_same(other)), is_equal) {
                    (true, false) => path.end(),
                    // It is what the function falls back on, such as a buffer on the stack.
                    (false, true) => state.finish(Phase::Kept),
                    _ => {}
                }
            }
            Event::Call { reach, has_objects }
                if holders.any(|held| self.is_reached(held, reach, *has_objects)) =>
            {
                state.finish(Phase::Kept)
            }
            // It was about to be handed to a call, which threw.
            Event::Exit { .. } if holders.places().all(|it| self.body.is_argument(it)) => {}
            Event::Exit { site, .. } if holders.places().all(Place::is_private) => {
                self.lose(*site, state, path)
            }
            _ => {}
        }
    }
}

/// An element that a variable chooses is one of many.
fn is_nameable(place: &Place) -> bool {
    place.is_known() && place.indexes().next().is_none()
}

impl State {
    fn finish(&mut self, phase: Phase) {
        *self = State { phase, ..State::default() };
    }

    fn confirm(&mut self) {
        self.proviso.take_if(|proviso| proviso.is_acquisition);
    }

    /// Takes in what the event shows of the results that matter.
    fn observe(&mut self, event: &Event) {
        if let Some(doubt) = &mut self.doubt
            && let Some(known) = watch(&mut doubt.answer, event)
        {
            doubt.result = doubt.result.intersection(&known);
        }
        let Some(Proviso { outcomes, is_acquisition, released }) = &mut self.proviso else {
            return;
        };
        outcomes.observe(event);
        let phase = match [&outcomes.held, &outcomes.gone, &outcomes.released].map(Range::is_empty)
        {
            [false, true, true] => return self.proviso = None,
            // No call gives this result, so the path counts for nothing.
            [true, true, true] => Phase::Absent,
            [true, false, true] if *is_acquisition => Phase::Absent,
            [true, true, false] => released.clone(),
            [true, false, _] => Phase::Kept,
            [false, ..] => return,
        };
        self.finish(phase);
    }
}

impl Analysis for Ownership<'_> {
    type Event = Rc<Event>;
    type State = State;

    fn apply(&mut self, event: &Rc<Event>, state: &mut State, path: &mut Path) {
        if let (Phase::Idle, Start::Entry(holders)) = (&state.phase, self.start) {
            *state = State { phase: Phase::Held, holders: holders.clone(), ..State::default() };
        }
        match &**event {
            Event::Halt => return path.end(),
            Event::Acquire(acquisition) => return self.begin(acquisition, state, path),
            Event::Exit { is_throw: false, .. } => self.endings.push(Ending {
                state: state.clone(),
                result: path.result(),
                arguments: (0..self.parameters.unwrap_or(0))
                    .map(|index| path.parameter(index))
                    .collect(),
            }),
            _ => {}
        }
        if state.phase == Phase::Held {
            self.follow(event, state, path);
            // The paths that have yet to acquire it show all that can still go wrong.
            if self.parameters.is_none() && state.phase != Phase::Held {
                path.end();
            }
        }
    }
}

impl Holding for Ownership<'_> {
    type Place = Site;

    fn turn(event: &Rc<Event>) -> Option<Turn<Site>> {
        if let Event::Turn(turn) = **event { Some(turn) } else { None }
    }

    fn held(state: &State) -> Vec<Site> {
        state.origin.iter().map(|&(_, site)| site).collect()
    }

    fn take_losses(&mut self) -> Vec<(Site, Site)> {
        self.sure_losses().into_iter().map(|loss| (loss.acquired, loss.end)).collect()
    }
}
