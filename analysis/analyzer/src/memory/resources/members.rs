//! Compares what a constructor acquires with what the destructor releases.
//!
//! In C, a constructor is a function that returns a new object, and a destructor is one in the same
//! unit that frees such an object.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::contract::{Contract, Fate, Handling, Operand, Product};
use super::event::{Acquisition, Body, Event};
use super::place::{Place, Root, Step, Tie};
use super::translate::translate;
use super::{Misuse, Violation};
use crate::memory::{Context, Summary};
use crate::tree::{ExprKind, Function, Origin, Site, Symbol, SymbolId};

/// The function that ends an object.
struct Destructor {
    name: Rc<str>,
    /// Where it is, or where its class declares it.
    site: Site,
    summary: Rc<Summary>,
    object: Operand,
}

pub fn find(context: &Context, function: &Function, body: &Body) -> Vec<Misuse> {
    let is_constructor = function.declaration.is_constructor;
    let (root, object) = match is_constructor {
        true => (Root::This, Operand::Receiver),
        false => (Root::Returned, Operand::Result),
    };
    let is_member = |acquisition: &Acquisition| acquisition.place.steps.len() == 2;
    let may_construct = is_constructor || function.declaration.result.target().record().is_some();
    // The destructor of an instantiation is not in the tree.
    if function.origin == Origin::Instantiation
        || !may_construct
        || !is_constructor && body.acquisitions().count() < 2 && !body.acquisitions().any(is_member)
    {
        return Vec::new();
    }
    let Some(summary) = context.summary_of(function.symbol().id) else { return Vec::new() };
    let mut misuses = if is_constructor { forgotten(context, function, body) } else { Vec::new() };
    for product in summary.resources.products.iter().filter(|it| it.operand == object) {
        let [Step::Pointee, Step::Field(field)] = &*product.steps else { continue };
        let outlet = Place { root, steps: product.steps.clone() };
        let leads_there =
            |it: &&Acquisition| body.slice([it.place.clone()]).places.contains(&outlet);
        // A function that passes on another's new object is not its constructor.
        let is_own = |it: &&Acquisition| {
            is_constructor
                || !body
                    .acquisitions()
                    .any(|whole| whole.site == it.site && it.place.is_below(&whole.place))
        };
        let Some(acquisition) = body.acquisitions().filter(is_own).find(leads_there) else {
            continue;
        };
        let finding = |violation, site| Misuse::new(violation, field.short_name(), site);
        let destructors = match (is_constructor, &function.destructor) {
            (true, Some(declared)) => {
                let Some(summary) = context.summary_of(declared.symbol.id) else { continue };
                let (name, site) = (declared.name.clone(), declared.first_declared);
                vec![Destructor { name, site, summary, object }]
            }
            (true, None) => Vec::new(),
            (false, _) => freeing_functions(context, function),
        };
        let is_taken = |it: &Destructor| takes(&it.summary.resources, it.object, &product.steps);
        if let [destructor] = &*destructors
            && is_constructor
            && is_mismatched(product, destructor)
        {
            misuses.push(Misuse {
                causes: [destructor.site].into(),
                assumption: Some("no other method puts something else there"),
                functions: Some([acquisition.maker.clone(), destructor.name.clone()]),
                ..finding(Violation::DestructorMismatch, acquisition.site)
            });
        }
        if product.is_doubtful || destructors.iter().any(is_taken) {
            continue;
        }
        let is_responsible = match destructors.first() {
            Some(_) if is_constructor => true,
            Some(_) if destructors.iter().all(releases_members) => true,
            None if !is_constructor => false,
            _ => !is_released_elsewhere(context, field),
        };
        if is_responsible {
            misuses.push(Misuse {
                causes: destructors.iter().map(|it| it.site).collect(),
                functions: destructors
                    .first()
                    .map(|it| [acquisition.maker.clone(), it.name.clone()]),
                ..finding(Violation::KeptMember, acquisition.site)
            });
        }
    }
    misuses
}

/// A constructor that hands out `this` has no products. A member is forgotten all the same if the
/// destructor releases others that were made like it, and nothing that it calls names this one.
fn forgotten(context: &Context, constructor: &Function, body: &Body) -> Vec<Misuse> {
    let declared = constructor.destructor.as_ref();
    let Some(&destructor) = declared.and_then(|it| context.functions.get(&it.symbol.id)) else {
        return Vec::new();
    };
    let (named, ending) =
        (members_named_from(context, destructor), translate(context, destructor, None));
    let made = body.acquisitions().filter(|it| it.place.root == Root::This && !it.is_doubtful);
    let is_released = |place: &Place| {
        ending.events.iter().filter_map(|it| it.release()).any(|it| it.source.place == *place)
    };
    let is_handed_on = |place: &Place| {
        body.events.iter().any(|event| {
            matches!(**event, Event::Keep(_) | Event::Lend { .. }) && event.place() == Some(place)
                || event.sources().iter().any(|source| source.place == *place)
        })
    };
    let misuse = |acquisition: &Acquisition| {
        let [Step::Pointee, Step::Field(field)] = &*acquisition.place.steps else { return None };
        let has_model =
            made.clone().any(|it| it.maker == acquisition.maker && is_released(&it.place));
        (has_model && !named.contains(&field.id) && !is_handed_on(&acquisition.place)).then(|| {
            Misuse {
                causes: declared.iter().map(|it| it.first_declared).collect(),
                functions: Some([acquisition.maker.clone(), destructor.declaration.name.clone()]),
                ..Misuse::new(Violation::KeptMember, field.short_name(), acquisition.site)
            }
        })
    };
    made.clone().filter_map(misuse).collect()
}

/// The members that a function names, or those that it calls in the unit.
fn members_named_from(context: &Context, function: &Function) -> FxHashSet<SymbolId> {
    let (mut named, mut pending) = (FxHashSet::default(), vec![function]);
    while let Some(function) = pending.pop() {
        function.body.each_expression_with_lambdas(&mut |part, _| match &part.kind {
            ExprKind::Member(_, field) => _ = named.insert(field.symbol.id),
            ExprKind::Call(call) => {
                let callee = call.callee.as_ref().filter(|it| named.insert(it.symbol.id));
                pending.extend(callee.and_then(|it| context.functions.get(&it.symbol.id)));
            }
            _ => {}
        });
    }
    named
}

/// The unit's functions that always free an object of the type that `constructor` returns.
fn freeing_functions(context: &Context, constructor: &Function) -> Vec<Destructor> {
    let class = constructor.declaration.result.target().identity;
    let mut found = Vec::new();
    for function in &context.unit.functions {
        let parameters = function.parameters.iter().enumerate();
        for (index, _) in
            parameters.filter(|(_, it)| it.ty.is_pointer() && it.ty.target().identity == class)
        {
            let object = Operand::Argument(index);
            let frees = |it: &Handling| {
                it.operand == object && it.steps.is_empty() && it.may_be(Fate::Released)
            };
            if let Some(summary) = context.summary_of(function.symbol().id)
                && summary.resources.handlings.iter().any(frees)
            {
                let (name, site) = (function.declaration.name.clone(), function.site);
                found.push(Destructor { name, site, summary, object });
            }
        }
    }
    found
}

/// Whether the function may release the member, or hand it or its whole object to code that may.
fn takes(contract: &Contract, object: Operand, member: &[Step]) -> bool {
    contract
        .handlings
        .iter()
        .filter(|it| it.operand == object && member.starts_with(&it.steps))
        .any(|it| match it.steps.is_empty() {
            true => it.may_be(Fate::Kept) || it.may_be(Fate::Lent),
            false => !it.leaves_it() || it.returned.is_some(),
        })
}

fn releases_members(Destructor { summary, object, .. }: &Destructor) -> bool {
    let mut handlings = summary.resources.handlings.iter();
    handlings.any(|it| it.operand == *object && !it.steps.is_empty() && it.may_be(Fate::Released))
}

fn is_mismatched(product: &Product, Destructor { summary, object, .. }: &Destructor) -> bool {
    summary.resources.handlings.iter().any(|it| {
        let families = it.family.as_ref().zip(product.family.as_ref());
        it.operand == *object && it.steps == product.steps && families.is_some_and(|(a, b)| a != b)
    })
}

/// Whether any function of the unit may release the member or hand it on, in any object.
fn is_released_elsewhere(context: &Context, field: &Symbol) -> bool {
    let step = Step::Field(field.clone());
    let is_member = |place: &Place| place.steps.last() == Some(&step);
    context.unit.functions.iter().any(|function| {
        let mut is_mentioned = false;
        function.body.each_expression(&mut |part, _| {
            is_mentioned |= matches!(&part.kind, ExprKind::Member(_, it) if it.symbol == *field);
        });
        is_mentioned
            && translate(context, function, None).events.iter().any(|event| {
                matches!(**event, Event::Keep(_) | Event::Lend { .. } | Event::Release(_))
                    && event.place().is_some_and(is_member)
                    || event.sources().iter().any(|it| is_member(&it.place) && it.tie == Tie::Same)
            })
    })
}
