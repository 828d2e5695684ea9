//! Finds the resources that a function loses, or releases in the wrong way.

use std::rc::Rc;

use super::event::{Acquisition, Body, Event, Slice};
use super::ownership::{Mismatch, Ownership, Start};
use super::place::{Place, Root};
use super::{Misuse, PATH_IS_REAL, Violation};
use crate::flow::{self, Analysis, Bound, Path, Trace};
use crate::tree::{Function, Site};

pub fn find(body: &Body, function: &Function) -> Vec<Misuse> {
    let mut misuses = Vec::new();
    for acquisition in body.acquisitions() {
        let slice = body.slice([acquisition.place.clone()]);
        if can_go_wrong(body, acquisition, &slice) {
            follow(body, function, acquisition, &slice, &mut misuses);
        }
        if acquisition.is_regrowth && is_only_holder(body, acquisition) {
            misuses.extend(failed_regrowth(body, acquisition, &slice));
        }
    }
    misuses
}

/// Most calls of unknown functions and most members need no run.
fn can_go_wrong(body: &Body, acquisition: &Acquisition, slice: &Slice) -> bool {
    let needs_release =
        acquisition.is_doubtful || acquisition.is_inferred && acquisition.place.base().is_some();
    !needs_release || body.events.iter().any(|event| event.release().is_some() && slice.has(event))
}

fn follow(
    body: &Body,
    function: &Function,
    acquisition: &Acquisition,
    slice: &Slice,
    misuses: &mut Vec<Misuse>,
) {
    let start = Start::At(vec![acquisition]);
    let mut ownership = Ownership::new(body, &start, None);
    flow::run(&body.graph_of(slice, false), &mut ownership);
    let mut losses = ownership.sure_losses();
    // A program need not tidy up when it ends.
    let is_memory = acquisition.family.as_deref() == Some("memory");
    if (acquisition.is_inferred || is_memory) && &*function.declaration.name == "main" {
        let is_exit = |end| {
            body.graph.events().any(|it| matches!(**it, Event::Exit { site, .. } if site == end))
        };
        losses.retain(|loss| !is_exit(loss.end));
    }
    if let Some(shortest) = losses.iter().min_by_key(|loss| loss.trace.length()) {
        let mut again = Ownership::new(body, &start, None);
        again.disproved = ownership.disproved.clone();
        misuses.push(Misuse {
            causes: losses.iter().map(|loss| loss.end).collect(),
            losses: flow::losses(&body.graph_of(slice, true), again),
            trace: shortest.trace.clone(),
            end: Some(shortest.end),
            ..Misuse::new(Violation::Leak, &acquisition.name, acquisition.site)
        });
    }
    for Mismatch { release, is_exact, trace } in ownership.mismatches.into_values() {
        let Some(release) = release.release() else { continue };
        misuses.push(Misuse {
            causes: [acquisition.site].into(),
            // Where both releases are written, something that is not followed chooses the right one.
            assumption: (!is_exact || ownership.is_matched).then_some(PATH_IS_REAL),
            trace,
            functions: Some([acquisition.maker.clone(), release.releaser.clone()]),
            ..Misuse::new(Violation::Mismatch, &release.name, release.site)
        });
    }
}

/// Whether nothing else has the old block when it is grown.
fn is_only_holder(body: &Body, Acquisition { place, site, .. }: &Acquisition) -> bool {
    let is_copy = |event: &Rc<Event>| match &**event {
        Event::Store { target, sources, site: at, .. } if at.line < site.line => sources
            .iter()
            .any(|it| it.place == *place || target == place && !it.place.is_temporary()),
        _ => false,
    };
    let is_parameter = body.parameters.iter().any(|(parameter, _)| parameter == place);
    !is_parameter && !matches!(place.root, Root::Argument(_)) && !body.events.iter().any(is_copy)
}

/// In `p = realloc(p, n)`, a failure loses the old block. That matters if the program goes on.
fn failed_regrowth(body: &Body, acquisition: &Acquisition, slice: &Slice) -> Option<Misuse> {
    let mut regrowth = Regrowth { acquisition, found: None };
    flow::run(&body.graph_of(slice, false), &mut regrowth);
    let (end, trace) = regrowth.found?;
    Some(Misuse {
        causes: [end].into(),
        trace,
        end: Some(end),
        functions: Some([acquisition.maker.clone(), acquisition.maker.clone()]),
        ..Misuse::new(Violation::FailedRegrowth, &acquisition.name, acquisition.site)
    })
}

struct Regrowth<'a> {
    acquisition: &'a Acquisition,
    found: Option<(Site, Trace)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Growth {
    #[default]
    None,
    Tried,
    Failed,
}

impl Analysis for Regrowth<'_> {
    type Event = Rc<Event>;
    type State = Growth;

    fn apply(&mut self, event: &Rc<Event>, state: &mut Growth, path: &mut Path) {
        let is_own = |place: &Place| *place == self.acquisition.place;
        match (&**event, *state) {
            (Event::Acquire(it), Growth::None) if it.site == self.acquisition.site => {
                *state = Growth::Tried
            }
            (Event::Test(place, bound), Growth::Tried) if is_own(place) => {
                *state = if *bound == Bound::FALSE { Growth::Failed } else { Growth::None }
            }
            (Event::Store { target, .. }, Growth::Tried) if is_own(target) => *state = Growth::None,
            (Event::Exit { site, .. }, Growth::Failed) => {
                self.found.get_or_insert_with(|| (*site, path.trace()));
            }
            (Event::Halt, _) => path.end(),
            _ => {}
        }
    }
}
