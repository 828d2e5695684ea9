//! Which addresses a value can carry.

use std::ptr;

use super::events::Keeper;
use crate::memory::origins::{self, Origin};
use crate::memory::{Context, resources};
use crate::tree::{Call, Expr, ExprKind, Lambda, Site, SymbolId, Type, Usage, Variable};

/// The standard classes that only refer to what they are made from.
pub const VIEWS: &[&str] = &["basic_string_view", "function", "reference_wrapper", "span"];

/// What an address is that of.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Object(&'a Variable),
    Temporary(&'a Expr),
}

/// A variable, or a member of one, that can hold an address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub variable: SymbolId,
    /// The [spelling](Expr::spelling) of the member, or else the variable again.
    pub part: u64,
}

#[derive(Clone, Copy)]
pub enum Carrier<'a> {
    Address(Source<'a>),
    Copy(Holder),
}

impl PartialEq for Source<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Source::Object(a), Source::Object(b)) => a.id() == b.id(),
            (Source::Temporary(a), Source::Temporary(b)) => ptr::eq(*a, *b),
            _ => false,
        }
    }
}

impl Holder {
    pub fn whole(variable: &Variable) -> Holder {
        Holder { variable: variable.id(), part: variable.id() }
    }

    pub fn of(place: &Expr) -> Option<Holder> {
        Some(Holder { variable: place.place()?.variable.id(), part: place.spelling()? })
    }

    pub fn contains(self, other: Holder) -> bool {
        self.variable == other.variable && (self.part == other.part || self.part == self.variable)
    }
}

impl<'a> Carrier<'a> {
    pub fn source(self) -> Option<Source<'a>> {
        if let Carrier::Address(source) = self { Some(source) } else { None }
    }
}

/// Whether a value of this type can be, or contain, an address that it does not own.
pub fn can_carry(ty: &Type) -> bool {
    let ty = ty.referent();
    ty.is_pointer() || ty.is_std(VIEWS) || ty.record().is_some_and(|record| !record.is_std)
}

/// Whether the call starts code that runs beside its caller.
pub fn is_task(call: &Call) -> bool {
    call.is_std(&["async", "thread"]) && !call.is(|callee| callee.is_copy_or_move_constructor)
}

pub fn of_value<'a>(context: &Context, value: &'a Expr) -> Vec<Carrier<'a>> {
    let is_code = matches!(value.kind, ExprKind::Lambda(_))
        || value.without_casts().call().is_some_and(is_task);
    if !can_carry(&value.ty) && !is_code {
        return Vec::new();
    }
    of_origins(context, origins::of_value(value))
}

pub fn of_address<'a>(context: &Context, object: &'a Expr) -> Vec<Carrier<'a>> {
    of_origins(context, origins::of_address(object))
}

/// What a parameter of this type gets. For a reference, that is an address.
pub fn of_argument<'a>(context: &Context, call: &'a Call, index: usize) -> Vec<Carrier<'a>> {
    let parameter = call.callee.as_ref().and_then(|callee| callee.parameters.get(index));
    match call.argument(index) {
        Some(argument) if parameter.is_some_and(|it| is_by_address(it)) => {
            of_address(context, argument)
        }
        Some(argument) => of_value(context, argument),
        None => Vec::new(),
    }
}

/// A reference to a view is only a cheaper way to pass the view.
pub fn is_by_address(parameter: &Type) -> bool {
    let referent = parameter.referent();
    parameter.is_reference() && !referent.is_std(VIEWS) && !referent.is_pointer()
}

fn of_origins<'a>(context: &Context, origins: Vec<Origin<'a>>) -> Vec<Carrier<'a>> {
    let carriers = origins.into_iter().flat_map(|origin| match origin {
        Origin::Object(object) => Vec::from_iter(source(object).map(Carrier::Address)),
        Origin::Value(value) => match &value.kind {
            ExprKind::Call(call) => of_result(context, value, call),
            ExprKind::Lambda(lambda) => of_closure(context, lambda, value.site),
            ExprKind::Assign(_, inner) => of_value(context, inner),
            ExprKind::List(parts) if !value.ty.is_scalar() || parts.len() == 1 => {
                parts.iter().flat_map(|(part, _)| of_value(context, part)).collect()
            }
            _ => Vec::from_iter(Holder::of(value).map(Carrier::Copy)),
        },
    });
    carriers.collect()
}

fn source(object: &Expr) -> Option<Source<'_>> {
    let is_new = |call: &Call| call.is(|it| it.is_constructor || !it.result.is_reference());
    match &object.kind {
        ExprKind::Variable(variable) => Some(Source::Object(variable)),
        ExprKind::Call(call) if object.ty.is_std(&["basic_string", "vector"]) && is_new(call) => {
            Some(Source::Temporary(object))
        }
        _ => None,
    }
}

fn of_result<'a>(context: &Context, value: &'a Expr, call: &'a Call) -> Vec<Carrier<'a>> {
    let first = call.argument(0);
    if call.is(|callee| callee.is_copy_or_move_constructor) {
        // The copy of a class that has a destructor may have its own of everything.
        let is_shallow = value.ty.record().is_none_or(|record| record.destructor.is_none());
        return first.filter(|_| is_shallow).map_or(Vec::new(), |it| of_value(context, it));
    }
    if is_task(call) {
        return call
            .arguments
            .iter()
            .flat_map(|(argument, _)| of_value(context, argument))
            .collect();
    }
    if call.is_std(&["ref", "cref"]) {
        return first.map_or(Vec::new(), |object| of_address(context, object));
    }
    if value.ty.is_std(VIEWS) && call.is(|callee| callee.is_std) {
        let is_owner = |it: &Expr| it.ty.is_std(origins::OWNERS);
        return match call.object().or(first) {
            Some(owner) if is_owner(owner) => of_address(context, owner),
            Some(viewed) => of_value(context, viewed),
            None => Vec::new(),
        };
    }
    if call.is(|callee| callee.is_constructor) {
        let summary = context.summary(call);
        let kept = summary.iter().flat_map(|summary| &summary.keeps.0);
        let kept = kept.filter(|kept| kept.keeper == Keeper::Receiver);
        return kept.flat_map(|kept| of_argument(context, call, kept.argument)).collect();
    }
    // The summary is asked only where it can matter, as most calls get no address of a local.
    let mut given = Vec::from_iter(call.arguments.iter().map(|(argument, _)| {
        if argument.ty.is_pointer() { of_value(context, argument) } else { Vec::new() }
    }));
    if !value.ty.is_pointer() || given.iter().all(Vec::is_empty) {
        return Vec::new();
    }
    let returned = resources::returned_arguments(context, call, &value.ty);
    returned
        .into_iter()
        .filter_map(|index| given.get_mut(index).map(std::mem::take))
        .flatten()
        .collect()
}

/// A closure has the address of each variable that it names, and does not copy.
fn of_closure<'a>(context: &Context, lambda: &'a Lambda, start: Site) -> Vec<Carrier<'a>> {
    let (mut carriers, mut copied) = (Vec::new(), Vec::new());
    for (capture, _) in &lambda.captures {
        carriers.extend(of_value(context, capture));
        copied.extend(capture.variables().iter().map(|variable| variable.id()));
    }
    lambda.function.body.each_expression_with_lambdas(&mut |part, usage| {
        let named = part.variable().filter(|it| !copied.contains(&it.id()) && !it.is_static());
        let named = named.filter(|it| usage != Usage::Discarded && it.site < start);
        carriers.extend(named.map(|variable| Carrier::Address(Source::Object(variable))));
    });
    carriers
}
