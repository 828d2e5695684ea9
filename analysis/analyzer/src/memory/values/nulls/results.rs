//! Which calls can give null, and which of those a caller must test.

use serde::{Deserialize, Serialize};

use super::super::library::{self, Cause};
use super::super::search::Events;
use super::events::{Event, Origin, Use, stored};
use super::habits::Habit;
use super::tracker::{Follower, State};
use crate::flow::Range;
use crate::memory::Context;
use crate::tree::{Expr, ExprKind, Function, Stmt, Type};

/// When a function returns null.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    cause: Cause,
    /// What each argument can be when it does.
    arguments: Vec<Range>,
    /// What its callers in its own unit do.
    habit: Habit,
    /// It searches for a name, which a caller can seldom be sure of.
    is_by_name: bool,
}

/// Why the value can be null, if it is a result that can be.
pub fn cause(context: &Context, value: &Expr) -> Option<Cause> {
    let call = match &value.kind {
        ExprKind::DynamicCast(_) => return Some(Cause::Lookup),
        ExprKind::Call(call) if super::pointer::is_pointer(&value.ty) => call,
        _ => return None,
    };
    library::null_cause(call).or_else(|| {
        let summary = context.summary(call)?;
        let failure = summary.nulls.failure.as_ref()?;
        let mut arguments = call.arguments.iter().zip(&failure.arguments);
        arguments
            .all(|((value, _), range)| value.constant().is_none_or(|it| range.admits(it)))
            .then_some(failure.cause)
    })
}

/// Whether there is evidence that leaving this result untested is a mistake, and not the knowledge
/// that it cannot be null here.
pub fn needs_test(context: &Context, value: &Expr) -> bool {
    let others = context.habits().of_others(value);
    let summary = value.call().and_then(|call| context.summary(call));
    let failure = summary.as_ref().and_then(|summary| summary.nulls.failure.as_ref());
    let is_local = value
        .call()
        .is_some_and(|call| call.is(|it| context.functions.contains_key(&it.symbol.id)));
    let Habit { tested, untested } = match failure {
        Some(failure) if others == Habit::default() && !is_local => failure.habit,
        _ => others,
    };
    match cause(context, value) {
        Some(Cause::Outside) if failure.is_none() => true,
        // A program that mostly takes memory for granted has chosen to.
        Some(Cause::Memory | Cause::Outside) => untested <= tested + 1,
        Some(Cause::Lookup) if failure.is_none() => 2 * untested <= tested,
        Some(Cause::Lookup) => {
            (tested > 1 || failure.is_some_and(|it| it.is_by_name)) && 6 * untested <= tested
        }
        None => false,
    }
}

pub fn failure(context: &Context, function: &Function, events: &Events<Event>) -> Option<Failure> {
    let anything = || vec![Range::default(); function.parameters.len()];
    let is_null = |value: &Expr| arms(value).iter().any(|arm| arm.constant() == Some(0));
    let mut arguments = None::<Vec<Range>>;
    if events.own().any(|event| matches!(event, Event::Return(value) if is_null(value))) {
        events.run(|event, (): &mut (), path| {
            let Event::Return(value) = event else { return };
            let here = Vec::from_iter((0..function.parameters.len()).map(|it| path.parameter(it)));
            // Null for null is no failure.
            let is_echo = (function.parameters.iter().zip(&here))
                .any(|(parameter, range)| parameter.ty.is_pointer() && range.constant() == Some(0));
            if is_null(value) && path.result().admits(0) && !is_echo {
                let known = arguments.take().unwrap_or_else(|| here.clone());
                arguments = Some(known.iter().zip(&here).map(|(a, b)| a.union(b)).collect());
            }
        });
    }
    let passes_on = events.own().any(|event| match event {
        Event::Return(value) => arms(value).iter().any(|arm| cause(context, arm).is_some()),
        _ => false,
    });
    if passes_on || returns_null_variable(context, function, events) {
        arguments = Some(anything());
    }
    let causes = events.own().filter_map(|event| match event {
        Event::Store { origin: Some(Origin::Result(value)), .. } => cause(context, value),
        Event::Return(value) => cause(context, stored(value)),
        _ => None,
    });
    Some(Failure {
        arguments: arguments?,
        cause: causes.max().unwrap_or(Cause::Lookup),
        habit: context.habits().of_function(function.symbol().id),
        is_by_name: searches_by_name(function),
    })
}

fn searches_by_name(function: &Function) -> bool {
    let is_name = |ty: &Type| {
        ty.is_const && ty.size == Some(1) || ty.is_std(&["basic_string", "basic_string_view"])
    };
    let mut has_loop = false;
    function.body.each_statement(&mut |it| {
        has_loop |= matches!(it, Stmt::Loop { .. } | Stmt::ForEach { .. })
    });
    has_loop && function.parameters.iter().any(|parameter| is_name(parameter.ty.target()))
}

fn arms(value: &Expr) -> Vec<&Expr> {
    match &stored(value).kind {
        ExprKind::Conditional(_, then, otherwise) => [arms(then), arms(otherwise)].concat(),
        _ => vec![stored(value)],
    }
}

fn returns_null_variable(context: &Context, function: &Function, events: &Events<Event>) -> bool {
    let is_parameter = |key| function.parameters.iter().any(|parameter| parameter.id() == key);
    let returned = super::suspects(events, |how| matches!(how, Use::Returned));
    returned.into_iter().filter(|pointer| !is_parameter(pointer.key)).any(|pointer| {
        let faults = events.faults(&Follower::new(context, function, events, pointer, true));
        faults.iter().any(|fault| {
            let State::Null { origin, .. } = fault.state else { return false };
            fault.is_unguarded && !matches!(events.get(origin), Some(Event::Test { is_weak: true, .. }) if !pointer.is_local(function))
        })
    })
}
