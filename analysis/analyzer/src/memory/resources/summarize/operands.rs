//! Infers what a function does with what it is given.
//!
//! A pass that ignores the order of the statements finds what may happen to each operand and its
//! members. Only those that may be released, or kept with some results, are then followed by path.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{endings, operand};
use crate::flow::Range;
use crate::memory::resources::contract::{Case, Fate, Handling, Operand};
use crate::memory::resources::event::{Body, Event};
use crate::memory::resources::holders::Holders;
use crate::memory::resources::ownership::{Ending, Phase, Start};
use crate::memory::resources::place::{Place, Root, Source, Step, Tie};
use crate::tree::Function;

/// A contract names the members of an operand and those of the objects that they point to.
const MAX_STEPS: usize = 4;
/// With more entries than these, a contract names only what is released.
const MAX_HANDLINGS: usize = 40;
/// With more cases than these, a contract does not say which arguments lead to each.
const MAX_CASES: usize = 8;

const ACCESSED: u8 = 1;
/// It is accessed only by a guess.
const TOUCHED: u8 = 1 << 1;
const LENT: u8 = 1 << 2;
const KEPT: u8 = 1 << 3;
const RELEASED: u8 = 1 << 4;
const RETURNED: u8 = 1 << 5;
const WRITTEN: u8 = 1 << 6;

pub fn handlings(body: &Body, function: &Function) -> Vec<Handling> {
    let mut uses = Vec::from_iter(
        uses(body)
            .into_iter()
            .filter(|(place, _)| operand(place).is_some_and(|operand| operand != Operand::Result)),
    );
    if uses.len() > MAX_HANDLINGS {
        uses = coarsened(uses);
    }
    uses.sort_by(|(a, _), (b, _)| (Reverse(a.steps.len()), a).cmp(&(Reverse(b.steps.len()), b)));
    uses.iter().filter_map(|(place, uses)| handling(body, function, place, *uses)).collect()
}

/// Says of whole objects what was said of their members, other than of those that are released.
fn coarsened(uses: Vec<(Place, u8)>) -> Vec<(Place, u8)> {
    let mut coarse = BTreeMap::new();
    for (place, uses) in uses {
        if place.steps.len() <= 1 || uses & RELEASED != 0 && place.steps.len() <= 2 {
            *coarse.entry(place).or_default() |= uses;
        } else {
            *coarse.entry(place.truncated(1)).or_default() |= of_whole(uses);
        }
    }
    coarse.into_iter().filter(|(_, uses)| *uses != 0).collect()
}

/// What is left to say of an object, when the part that has these uses cannot be named.
fn of_whole(uses: u8) -> u8 {
    let is_taken = uses & (LENT | KEPT | RELEASED | RETURNED) != 0;
    uses & WRITTEN | if is_taken { KEPT } else { 0 }
}

/// What may happen to the value that each place has, directly or through a local copy.
fn uses(body: &Body) -> FxHashMap<Place, u8> {
    let mut copies = FxHashMap::<Root, Vec<(&Place, Source)>>::default();
    let mut pending = Vec::new();
    for (parameter, argument) in &body.parameters {
        let source = Source { place: argument.clone(), tie: Tie::Same };
        match parameter.is_known() {
            true => copies.entry(parameter.root).or_default().push((parameter, source)),
            false => pending.push((source.place, KEPT | WRITTEN)),
        }
    }
    for event in &body.events {
        let Some(place) = event.place() else { continue };
        let uses = match &**event {
            Event::Access { is_guess: false, .. } => ACCESSED,
            Event::Access { .. } => TOUCHED,
            Event::Lend { .. } => LENT,
            Event::Keep(_) | Event::Blur(_) => KEPT,
            Event::Release(release) => match &release.outcomes {
                Some(outcomes) if outcomes.released.is_empty() => KEPT,
                _ => RELEASED,
            },
            Event::Disturb(_) => KEPT | WRITTEN,
            Event::Shift(_) | Event::Store { .. } if !place.is_private() => WRITTEN,
            _ => 0,
        };
        pending.extend((uses != 0).then(|| (place.clone(), uses)));
        for source in event.sources() {
            match place.root {
                Root::Returned => pending.push((source.place.clone(), RETURNED)),
                root if place.is_private() => {
                    copies.entry(root).or_default().push((place, source.clone()))
                }
                _ => pending.push((source.place.clone(), KEPT)),
            }
        }
    }
    let mut all = FxHashMap::<Place, u8>::default();
    while let Some((mut place, mut uses)) = pending.pop() {
        let counted = place.steps.iter().position(|step| matches!(step, Step::At(_)));
        let length = counted.unwrap_or(place.steps.len()).min(MAX_STEPS);
        if length < place.steps.len() {
            (place, uses) = (place.truncated(length), of_whole(uses));
        }
        let known = all.entry(place.clone()).or_default();
        uses &= !*known;
        *known |= uses;
        for (copy, source) in copies.get(&place.root).into_iter().flatten().filter(|_| uses != 0) {
            pending.push(match place.after(copy) {
                Some(rest) if !rest.contains(&Step::Pointee) => {
                    (source.place.join(rest), uses & !WRITTEN)
                }
                Some(rest)
                    if source.tie == Tie::Same
                        && source.place.steps.len() + rest.len() <= MAX_STEPS =>
                {
                    (source.place.join(rest), uses)
                }
                Some(_) => (source.place.with(Step::Pointee), of_whole(uses)),
                None if copy.is_below(&place) => (source.place.clone(), of_whole(uses) & !WRITTEN),
                None => continue,
            });
        }
    }
    all.retain(|_, uses| *uses != 0);
    all
}

fn handling(body: &Body, function: &Function, place: &Place, uses: u8) -> Option<Handling> {
    let fate = match uses {
        _ if uses & (KEPT | RELEASED) != 0 => Fate::Kept,
        _ if uses & LENT != 0 => Fate::Lent,
        _ => Fate::Left,
    };
    let mut handling = Handling {
        is_accessed: uses & (ACCESSED | TOUCHED) != 0
            && uses & WRITTEN == 0
            && place.steps.len() <= 2,
        is_guess: uses & ACCESSED == 0 && uses & RELEASED == 0,
        is_written: uses & WRITTEN != 0 && !place.is_private(),
        returned: (uses & RETURNED != 0).then(|| returned_tie(body, place)),
        ..Handling::new(operand(place)?, &place.steps, fate)
    };
    let is_own_pointer = matches!(place.root, Root::Argument(index)
        if place.steps.is_empty() && function.parameters[index].ty.is_scalar());
    let may_be_refused =
        uses & KEPT != 0 && is_own_pointer && function.declaration.result.is_scalar();
    if uses & RELEASED != 0 || may_be_refused {
        let mut holders = Holders::of(place);
        for (parameter, _) in body.parameters.iter().filter(|(_, it)| it.root == place.root) {
            holders.insert(parameter.join(&place.steps), Tie::Same);
        }
        let is_followed = holders.places().all(Place::is_known);
        if let Some(endings) =
            is_followed.then(|| endings(body, &Start::Entry(holders), function)).flatten()
        {
            describe(&mut handling, place, &endings);
        }
    }
    let says_nothing = handling.cases.is_empty()
        && !handling.is_accessed
        && !handling.is_written
        && handling.returned.is_none();
    (!says_nothing).then_some(handling)
}

/// The result is sure to come from the place only if it never comes from anywhere else.
fn returned_tie(body: &Body, place: &Place) -> Tie {
    let ties = body.events.iter().filter_map(|event| match &**event {
        Event::Store { target, sources, is_constant, .. } if target.root == Root::Returned => {
            Some(match &**sources {
                [] if *is_constant => Tie::Inside,
                [source] if source.place == *place => source.tie,
                _ => Tie::Perhaps,
            })
        }
        _ => None,
    });
    let is_replaced = |event: &Rc<Event>| {
        matches!(**event, Event::Store { .. } | Event::Disturb(_))
            && event.place().is_some_and(|target| place.is_within(target))
    };
    ties.max().filter(|_| !body.events.iter().any(is_replaced)).unwrap_or(Tie::Perhaps)
}

fn describe(handling: &mut Handling, place: &Place, endings: &[Ending]) {
    let mut cases = BTreeMap::<_, Range>::new();
    let mut families = Vec::new();
    for Ending { state, result, arguments } in endings {
        let mut add = |phase: &Phase, result: Range| {
            // Its twin under a local name is the same member.
            let is_elsewhere = |held: &Place| {
                !held.is_private()
                    && held != place
                    && held.root != Root::Returned
                    && !(matches!(held.root, Root::Local(_)) && held.resembles(place))
            };
            let fate = match phase {
                _ if result.is_empty() => return,
                Phase::Absent => return,
                Phase::Released { family, is_guess } => {
                    families.push((family.clone(), *is_guess));
                    Fate::Released
                }
                Phase::Kept => Fate::Kept,
                _ if state.holders.any(is_elsewhere) || !state.holders.has_same(place) => {
                    Fate::Kept
                }
                _ if state.doubt.is_some() => Fate::Lent,
                Phase::Idle | Phase::Held => Fate::Left,
            };
            let known = arguments.iter().cloned().enumerate().filter(|(_, it)| !it.is_everything());
            let known = known.filter(|(index, _)| place.root != Root::Argument(*index));
            let results =
                cases.entry((fate, Vec::from_iter(known))).or_insert_with(|| result.clone());
            *results = results.union(&result);
        };
        let Some(proviso) = &state.proviso else {
            add(&state.phase, result.clone());
            continue;
        };
        let outcomes = &proviso.outcomes;
        let is_passed_on = outcomes.answer.as_ref().is_some_and(|it| it.root == Root::Returned);
        for (phase, range) in [
            (&Phase::Held, &outcomes.held),
            (&Phase::Kept, &outcomes.gone),
            (&proviso.released, &outcomes.released),
        ] {
            if !range.is_empty() {
                add(phase, if is_passed_on { result.intersection(range) } else { result.clone() });
            }
        }
    }
    let has_one_fate =
        cases.keys().next().map(|it| it.0) == cases.keys().next_back().map(|it| it.0);
    if cases.len() > MAX_CASES || has_one_fate {
        for ((fate, _), result) in mem::take(&mut cases) {
            let results = cases.entry((fate, Vec::new())).or_insert_with(|| result.clone());
            *results = results.union(&result);
        }
    }
    let case = |((fate, arguments), result)| Case { fate, result, arguments };
    handling.cases = cases.into_iter().map(case).collect();
    handling.is_guess |= families.iter().any(|(_, is_guess)| *is_guess);
    if let [(first, _), others @ ..] = &*families {
        handling.family = first.clone().filter(|_| others.iter().all(|(other, _)| other == first));
    }
}
