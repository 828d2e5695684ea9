//! Infers the resources that a function makes for its caller.

use std::collections::BTreeMap;

use super::{endings, operand};
use crate::flow::Range;
use crate::memory::resources::contract::{Operand, Product, no_value};
use crate::memory::resources::event::{Acquisition, Body, Event, TYPICAL_HANDLE};
use crate::memory::resources::ownership::{Ending, Phase, Start};
use crate::memory::resources::place::{Place, Root, Tie};
use crate::tree::{Function, TypeKind};

const MAX_PRODUCTS: usize = 24;
/// A contract names the members of a new object, but not what those have in turn.
const MAX_STEPS: usize = 3;

pub fn products(body: &Body, function: &Function) -> Vec<Product> {
    let mut outlets = BTreeMap::<_, Vec<_>>::new();
    for acquisition in body.acquisitions() {
        for place in body.slice([acquisition.place.clone()]).places {
            let is_nameable = place.steps.len() <= MAX_STEPS && place.indexes().next().is_none();
            if operand(&place).is_some() && !place.is_private() && is_nameable {
                outlets.entry(place).or_default().push(acquisition);
            }
        }
    }
    let mut products: Vec<Product> = Vec::new();
    for (outlet, acquisitions) in outlets.into_iter().take(MAX_PRODUCTS) {
        // Others may know of an object that is not new, and release its members.
        let is_in_new_object =
            || products.iter().any(|it| it.operand == Operand::Result && it.steps.is_empty());
        if outlet.root != Root::Returned || outlet.base().is_none() || is_in_new_object() {
            products.extend(product(body, function, &outlet, &acquisitions));
        }
    }
    products
}

fn product(
    body: &Body,
    function: &Function,
    outlet: &Place,
    acquisitions: &[&Acquisition],
) -> Option<Product> {
    let (mut success, mut absent, mut other) = (no_value(), no_value(), no_value());
    let (is_result, mut is_doubtful) = (*outlet == Root::Returned.into(), false);
    let result_type = &function.declaration.result;
    for Ending { state, result, .. } in endings(body, &Start::At(acquisitions.to_vec()), function)?
    {
        // The same member may have a local name too.
        let is_elsewhere = |held: &Place| {
            !held.is_private()
                && held != outlet
                && !(matches!(held.root, Root::Local(_)) && held.resembles(outlet))
        };
        let tie = state.holders.tie(outlet).filter(|_| state.phase == Phase::Held);
        if tie.is_some_and(|tie| tie != Tie::Perhaps) && !state.holders.any(is_elsewhere) {
            is_doubtful |= state.doubt.is_some() || !state.holders.has_same(outlet);
            match &state.proviso {
                Some(proviso) if !proviso.is_acquisition => other = other.union(&result),
                Some(proviso) if !is_result => {
                    let outcomes = &proviso.outcomes;
                    let is_passed_on =
                        outcomes.answer.as_ref().is_some_and(|it| it.root == Root::Returned);
                    let part = |range| {
                        if is_passed_on { result.intersection(range) } else { result.clone() }
                    };
                    success = success.union(&part(&outcomes.held));
                    other = other.union(&part(&outcomes.gone));
                }
                _ => success = success.union(&result),
            }
        } else if state.phase == Phase::Absent && !is_result
            || outlet.root == Root::Returned && result_type.is_scalar() && !result.admits(TYPICAL_HANDLE)
            // What is returned in place of a descriptor is an error code.
            || is_result && !result_type.is_pointer() && state.phase != Phase::Kept && !returns_stored(body)
        {
            absent = absent.union(&result);
        } else {
            other = other.union(&result);
        }
    }
    let mut failure = other.union(&absent.intersection(&success.complement()));
    if outlet.root == Root::Returned {
        if success.is_empty() || !other.is_empty() {
            return None;
        }
        (success, failure) = (Range::default(), absent);
    } else if result_type.is_scalar() || matches!(result_type.kind, TypeKind::Void) {
        success = success.intersection(&other.complement());
    }
    let mut families = acquisitions.iter().map(|acquisition| &acquisition.family);
    let first = families.next()?;
    // A replaced `operator new` is matched by `delete`, whatever it calls.
    let has_family = !function.declaration.name.starts_with("operator") && !is_doubtful;
    (!success.is_empty()).then_some(Product {
        operand: operand(outlet)?,
        steps: outlet.steps.clone(),
        family: first.clone().filter(|_| has_family && families.all(|other| other == first)),
        success,
        failure,
        is_doubtful,
    })
}

/// Whether the function can return a value that was there before the call.
fn returns_stored(body: &Body) -> bool {
    let returns = body.events.iter().filter(
        |event| matches!(&***event, Event::Store { target, .. } if target.root == Root::Returned),
    );
    returns
        .flat_map(|event| event.sources())
        .any(|source| !source.place.is_private() || matches!(source.place.root, Root::Argument(_)))
}
