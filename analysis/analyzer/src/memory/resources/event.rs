//! What a function does to the places that can hold a resource.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::contract::{Family, Reach};
use super::place::{Place, Root, Source};
use crate::flow::{Bound, Graph, Range, Turn};
use crate::tree::Site;

/// A branch that excludes this value is taken to handle a failed acquisition, in which the handle is
/// null, negative or a standard stream.
pub const TYPICAL_HANDLE: i64 = 100;

/// A handle that can get into more places than these is followed through all events.
const MAX_SLICE: usize = 64;

pub enum Event {
    Acquire(Acquisition),
    /// The target gets a new value, which comes from at most one of the sources.
    Store {
        target: Place,
        sources: Vec<Source>,
        is_constant: bool,
        site: Site,
    },
    /// A pointer moves within its block, or a number changes.
    Shift(Place),
    Access {
        place: Place,
        is_guess: bool,
        site: Site,
    },
    Release(Release),
    /// Other code may release it, now or later.
    Keep(Place),
    /// Unknown code gets it, and is unlikely to keep it. `answer` is that code's result.
    Lend {
        place: Place,
        answer: Option<Place>,
        site: Site,
    },
    /// Other code may take or replace what is in it.
    Disturb(Place),
    /// It may be handed on in a way that is not followed, but it stays as it is. That happens to an
    /// array that is indexed with a variable.
    Blur(Place),
    /// Other code runs. `has_objects` says whether it is given any that it could change.
    Call {
        reach: Reach,
        has_objects: bool,
    },
    /// A call's result is stored.
    Answer {
        from: Place,
        to: Place,
    },
    Test(Place, Bound),
    /// A test shows whether the first place is equal to something that is no constant.
    Compare {
        place: Place,
        other: Option<Place>,
        is_equal: bool,
    },
    /// The program ends.
    Halt,
    Turn(Turn<Site>),
    Exit {
        site: Site,
        is_throw: bool,
    },
}

pub struct Acquisition {
    pub place: Place,
    pub name: Arc<str>,
    /// The function or operator that makes it.
    pub maker: Rc<str>,
    pub family: Option<Family>,
    pub site: Site,
    /// What must be shown before it counts.
    pub outcomes: Option<Outcomes>,
    pub is_doubtful: bool,
    /// A body, and not a model, says that it is one.
    pub is_inferred: bool,
    /// It takes the place of the block that it is made from, as in `p = realloc(p, n)`.
    pub is_regrowth: bool,
}

pub struct Release {
    pub source: Source,
    pub name: Arc<str>,
    /// The function or operator that releases.
    pub releaser: Rc<str>,
    pub family: Option<Family>,
    pub site: Site,
    /// `None` if it is released whatever the call returns.
    pub outcomes: Option<Outcomes>,
    /// What the call can return, if it is released whatever that is.
    pub result: Option<Outcomes>,
    pub is_guess: bool,
    /// The caller looks at the result, and so may try again.
    pub is_checked: bool,
}

/// The results of a call that are still possible, by what they mean for a resource.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outcomes {
    /// Where the result is, while that is known.
    pub answer: Option<Place>,
    /// The caller has it.
    pub held: Range,
    /// Other code has it, or there is none.
    pub gone: Range,
    pub released: Range,
}

impl Outcomes {
    /// Takes in what the event shows of the result.
    pub fn observe(&mut self, event: &Event) {
        if let Some(known) = watch(&mut self.answer, event) {
            for range in [&mut self.held, &mut self.gone, &mut self.released] {
                *range = range.intersection(&known);
            }
        }
    }
}

/// Follows a call's result from place to place, and returns what a test shows of it.
pub fn watch(answer: &mut Option<Place>, event: &Event) -> Option<Range> {
    let watched = answer.as_ref()?;
    match event {
        Event::Test(place, bound) if place == watched => return Some(Range::of(*bound)),
        Event::Answer { from, to } if from == watched => *answer = Some(to.clone()),
        Event::Store { target: place, .. } | Event::Shift(place) | Event::Disturb(place)
            if watched.is_within(place) =>
        {
            *answer = None
        }
        _ => {}
    }
    None
}

impl Event {
    /// The place that it is about.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Event::Acquire(Acquisition { place, .. })
            | Event::Store { target: place, .. }
            | Event::Shift(place)
            | Event::Access { place, .. }
            | Event::Release(Release { source: Source { place, .. }, .. })
            | Event::Keep(place)
            | Event::Lend { place, .. }
            | Event::Disturb(place)
            | Event::Blur(place)
            | Event::Answer { from: place, .. }
            | Event::Test(place, _)
            | Event::Compare { place, .. } => Some(place),
            Event::Call { .. } | Event::Halt | Event::Turn(_) | Event::Exit { .. } => None,
        }
    }

    pub fn sources(&self) -> &[Source] {
        if let Event::Store { sources, .. } = self { sources } else { &[] }
    }

    pub fn release(&self) -> Option<&Release> {
        if let Event::Release(release) = self { Some(release) } else { None }
    }

    /// The place of a result that decides what it means.
    fn answer(&self) -> Option<&Place> {
        match self {
            Event::Acquire(Acquisition { outcomes, .. }) => outcomes.as_ref()?.answer.as_ref(),
            Event::Release(it) => it.outcomes.as_ref().or(it.result.as_ref())?.answer.as_ref(),
            Event::Lend { answer, .. } => answer.as_ref(),
            Event::Answer { to, .. } => Some(to),
            _ => None,
        }
    }
}

/// A function, reduced to its events.
pub struct Body {
    pub graph: Graph<Rc<Event>>,
    /// Each event once.
    pub events: Vec<Rc<Event>>,
    /// The parameters that the function changes, each with the argument that it starts as.
    pub parameters: Vec<(Place, Place)>,
    /// The locals whose address other code may keep.
    pub published: FxHashSet<Root>,
}

/// The places that one handle can get into.
pub struct Slice {
    pub places: BTreeSet<Place>,
    /// The results and the indexes that matter to it.
    watched: BTreeSet<Place>,
    is_exposed: bool,
}

impl Body {
    pub fn acquisitions(&self) -> impl Iterator<Item = &Acquisition> + Clone {
        self.events.iter().filter_map(|event| match &**event {
            Event::Acquire(acquisition) => Some(acquisition),
            _ => None,
        })
    }

    /// Whether it is a result that goes straight to a call, and ends there.
    pub fn is_argument(&self, place: &Place) -> bool {
        let ends = |event: &Rc<Event>| matches!(&**event, Event::Store { target, sources, .. } if target == place && sources.is_empty());
        place.is_temporary() && self.events.iter().any(ends)
    }

    /// Whether code elsewhere can get at the place without being given it.
    pub fn exposes(&self, place: &Place) -> bool {
        !place.is_private() || self.published.contains(&place.root)
    }

    pub fn slice(&self, seeds: impl IntoIterator<Item = Place>) -> Slice {
        let mut places = BTreeSet::new();
        let mut pending = Vec::from_iter(seeds);
        while let Some(place) = pending.pop().filter(|_| places.len() < MAX_SLICE) {
            if !place.is_known() || !places.insert(place.clone()) {
                continue;
            }
            for event in &self.events {
                let Event::Store { target, sources, .. } = &**event else { continue };
                let rests = sources.iter().filter_map(|source| place.after(&source.place));
                pending.extend(rests.map(|rest| target.join(rest)));
            }
        }
        let is_exposed = places.iter().any(|place| self.exposes(place));
        let watched = places.iter().flat_map(Place::indexes).collect();
        let mut slice = Slice { places, watched, is_exposed };
        // A result is made, stored and returned in this order, which is that of the events.
        for event in &self.events {
            if let Some(answer) = event.answer().filter(|_| slice.has(event)) {
                slice.watched.insert(answer.clone());
            }
        }
        slice
    }

    /// The graph with only the events that matter to the slice, which lets most branches go.
    pub fn graph_of(&self, slice: &Slice, has_turns: bool) -> Graph<Rc<Event>> {
        self.graph.map(|event| {
            let matters = match **event {
                Event::Turn(_) => has_turns,
                _ => slice.has(event),
            };
            matters.then(|| event.clone())
        })
    }
}

impl Slice {
    pub fn has(&self, event: &Event) -> bool {
        let Some(place) = event.place() else {
            return self.is_exposed || !matches!(event, Event::Call { .. });
        };
        let leads_here = |place: &Place| {
            self.places.iter().any(|held| held.is_within(place) || held.resembles(place))
        };
        let is_write = matches!(event, Event::Store { .. } | Event::Disturb(_));
        self.places.len() == MAX_SLICE
            || self.watched.contains(place)
            || leads_here(place)
            || event.sources().iter().any(|source| leads_here(&source.place))
            || is_write && self.places.iter().any(|held| held.may_change_with(place))
    }
}
