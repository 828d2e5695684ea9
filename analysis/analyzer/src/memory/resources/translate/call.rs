//! Applies a callee's contract to the operands of a call.

use std::ptr;
use std::sync::Arc;

use super::Translator;
use crate::flow::Range;
use crate::memory::resources::callees;
use crate::memory::resources::contract::{Fate, Handling, Operand, Product, Reach, no_value};
use crate::memory::resources::event::{Acquisition, Event, Outcomes, Release};
use crate::memory::resources::names::{managed_by, name};
use crate::memory::resources::place::{Place, Step, Tie, Value};
use crate::memory::values::halting;
use crate::tree::{Call, Expr, ExprKind, Type, TypeKind, Usage};

/// The families that are lost for sure if their handle is not stored. A descriptor may be opened
/// for its number, a mapping for its address, and a library for its effect.
const USELESS_UNSTORED: &[&str] = &["memory", "stream", "directory"];

/// A call, and what its caller does with the result.
struct Use<'tree> {
    expression: &'tree Expr,
    call: &'tree Call,
    usage: Usage,
    /// Where the result is, if the caller can tell anything by it.
    answer: Option<Place>,
}

impl Translator<'_> {
    pub(super) fn call(&mut self, expression: &Expr, call: &Call, usage: Usage) {
        if managed_by(call).is_some_and(|(owner, _)| self.smart_call(expression, call, owner)) {
            return self.end_arguments(expression, call);
        }
        if halting::halt(self.context, call).is_some() {
            return self.emit(Event::Halt);
        }
        let summary = self.context.summary(call);
        let is_own =
            call.is(|callee| !callee.is_virtual && callee.symbol == *self.function.symbol());
        let inferred = self.own.filter(|_| is_own).or(summary.as_ref().map(|it| &it.resources));
        let contract = callees::contract(self.context, call, &expression.ty, inferred);
        let result = self.names.temporary(expression);
        let is_answered = usage != Usage::Discarded && expression.ty.is_scalar();
        let site = Use { expression, call, usage, answer: is_answered.then(|| result.clone()) };

        let values = Vec::from_iter(contract.handlings.iter().map(|handling| {
            self.operand(call, handling.operand).map(|it| self.reached(it, &handling.steps))
        }));
        let handled =
            || contract.handlings.iter().zip(&values).filter_map(|(a, b)| Some((a, b.as_ref()?)));
        let returned =
            handled().filter_map(|(it, value)| Some(value.clone().loosened(it.returned?)));
        let returned = Vec::from_iter(returned.filter(|_| usage != Usage::Discarded));
        returned.iter().for_each(|value| self.publish(value));
        let sources = Vec::from_iter(returned.into_iter().flat_map(|value| value.sources));
        if !sources.is_empty() {
            let (target, site) = (result.clone(), expression.site);
            self.emit(Event::Store { target, sources, is_constant: false, site });
        }
        for (handling, value) in
            handled().filter(|(it, _)| it.is_accessed && !it.is_always_released())
        {
            // A callee may check something else before it uses a member.
            self.access(value, handling.is_guess || !handling.steps.is_empty(), expression.site);
        }
        handled().for_each(|(handling, value)| self.handle(&site, handling, value));
        if contract.reach != Reach::default() {
            let mut operands = call.receiver.iter().chain(&call.arguments);
            let has_objects = operands.any(|(operand, _)| is_object(&operand.ty));
            self.emit(Event::Call { reach: contract.reach.clone(), has_objects });
        }
        self.end_arguments(expression, call);
        for product in &contract.products {
            self.produce(&site, product, inferred.is_some());
        }
    }

    /// A result that is passed on has no name after the call.
    fn end_arguments(&mut self, expression: &Expr, call: &Call) {
        for (argument, _) in &call.arguments {
            let made = self.names.value(argument).sources.into_iter().map(|source| source.place);
            for place in made.filter(|place| place.is_temporary() && place.steps.is_empty()) {
                self.end(place, expression.site);
            }
        }
    }

    /// The operand, and whether the callee gets its address.
    fn operand<'tree>(&self, call: &'tree Call, operand: Operand) -> Option<(&'tree Expr, bool)> {
        match operand {
            Operand::Result => None,
            Operand::Receiver => Some((call.object()?, true)),
            Operand::Argument(index) => Some((call.argument(index)?, false)),
        }
    }

    fn reached(&self, (operand, is_by_address): (&Expr, bool), steps: &[Step]) -> Value {
        let value = match is_by_address {
            true => Value::address_of(self.names.place(operand)),
            false => self.names.value(operand.without_copies()),
        };
        match steps {
            [] => value,
            _ => match value.follow(steps) {
                place if place.is_known() => Value::of(place),
                // Which member it is still counts, as does the block that it is in.
                place => Value { object: Some(place), ..value.loosened(Tie::Perhaps) },
            },
        }
    }

    fn handle(&mut self, site: &Use, handling: &Handling, value: &Value) {
        let (mut held, mut gone, mut released) = (no_value(), no_value(), no_value());
        let mut is_lent = false;
        let is_possible = |(index, range): &(usize, Range)| {
            let given = site.call.argument(*index).and_then(Expr::constant);
            given.is_none_or(|given| range.admits(given))
        };
        for case in handling.cases.iter().filter(|it| it.arguments.iter().all(is_possible)) {
            let range = match case.fate {
                Fate::Left | Fate::Lent => &mut held,
                Fate::Kept => &mut gone,
                Fate::Released => &mut released,
            };
            *range = range.union(&case.result);
            is_lent |= case.fate == Fate::Lent;
        }
        // A release whose failure is ignored is taken to succeed.
        if site.answer.is_none() && held.is_empty() && released.constant().is_some() {
            gone = if gone.meets(&released) { gone } else { no_value() };
        }
        if is_lent {
            let places = value.sources.iter().map(|it| &it.place).chain(&value.object);
            for place in places.cloned() {
                let (answer, site) = (site.answer.clone(), site.expression.site);
                self.emit(Event::Lend { place, answer, site });
            }
        }
        let taken = gone.union(&released);
        let is_sure = held.is_empty() && gone.is_empty();
        let is_telling = !taken.contains(&held) || !held.union(&gone).contains(&released);
        if taken.is_empty() {
        } else if is_sure || is_telling && site.answer.is_some() {
            let has_known_result = is_sure && site.answer.is_some() && !released.is_everything();
            let outcomes = Outcomes { answer: site.answer.clone(), held, gone, released };
            self.publish(value);
            let operand = self.operand(site.call, handling.operand).map(|(operand, _)| operand);
            for source in &value.sources {
                self.emit(Event::Release(Release {
                    source: source.clone(),
                    name: handle_name(operand.unwrap_or(site.expression), handling),
                    releaser: site.call.name.clone(),
                    family: handling.family.clone(),
                    site: site.expression.site,
                    outcomes: (!is_sure).then(|| outcomes.clone()),
                    result: has_known_result.then(|| outcomes.clone()),
                    is_guess: handling.is_guess,
                    is_checked: site.answer.is_some(),
                }));
            }
        } else if handling.steps.is_empty() {
            self.keep(value);
        } else {
            value.sources.iter().for_each(|source| self.emit(Event::Keep(source.place.clone())));
        }
        if handling.is_written {
            let written = value.place().or(value.object.as_ref());
            written.into_iter().for_each(|place| self.emit(Event::Disturb(place.clone())));
        }
    }

    fn produce(&mut self, site: &Use, product: &Product, is_inferred: bool) {
        let Use { expression, call, .. } = *site;
        let (success, failure) = (product.success.clone(), product.failure.clone());
        let mut outcomes = Outcomes {
            answer: site.answer.clone(),
            held: success,
            gone: failure,
            released: no_value(),
        };
        let (place, name, is_sure) = match self.operand(call, product.operand) {
            Some(operand) => {
                let Some(place) = self.reached(operand, &product.steps).place().cloned() else {
                    return;
                };
                let is_unchecked =
                    site.usage == Usage::Discarded && !outcomes.held.meets(&outcomes.gone);
                let name = match product.steps.last() {
                    Some(Step::Element(index)) => {
                        format!("{}[{index}]", name(operand.0, &[])).into()
                    }
                    _ => name(operand.0, &product.steps),
                };
                (place, name, outcomes.gone.is_empty() || is_unchecked)
            }
            None if product.operand == Operand::Result => {
                let is_stored = !matches!(site.usage, Usage::Discarded | Usage::Tested);
                let is_useless =
                    product.family.as_deref().is_some_and(|it| USELESS_UNSTORED.contains(&it));
                if !is_stored && !is_useless {
                    return;
                }
                // A failure may be told by an error code, in place of a test of the result.
                let has_status = call.arguments.iter().any(|(argument, usage)| {
                    *usage == Usage::Escaped
                        || matches!(&argument.kind, ExprKind::Address(it) if it.ty.is_scalar())
                });
                let is_sure = outcomes.gone.is_empty() || !has_status;
                (outcomes.answer, outcomes.gone) = (None, Range::default());
                let place = self.names.temporary(expression).join(&product.steps);
                (place, name(expression, &product.steps), is_sure)
            }
            None => return,
        };
        self.acquire(
            expression,
            Acquisition {
                place,
                name,
                maker: call.name.clone(),
                family: product.family.clone(),
                site: expression.site,
                outcomes: (!is_sure).then_some(outcomes),
                is_doubtful: product.is_doubtful,
                is_inferred,
                is_regrowth: false,
            },
        );
    }

    pub(super) fn acquire(&mut self, expression: &Expr, acquisition: Acquisition) {
        let is_result = acquisition.place.root == self.names.temporary(expression).root;
        if is_result && self.stored.contains(&ptr::from_ref(expression)) {
            self.waiting.entry(expression).or_default().push(acquisition);
        } else {
            self.emit(Event::Acquire(acquisition));
        }
    }
}

fn handle_name(operand: &Expr, handling: &Handling) -> Arc<str> {
    match &operand.kind {
        ExprKind::Dereference(pointer) if handling.operand == Operand::Receiver => {
            name(pointer, &handling.steps)
        }
        _ => name(operand, &handling.steps),
    }
}

/// Whether other objects may be reached through it.
fn is_object(ty: &Type) -> bool {
    let target = ty.target();
    !target.is_const
        && !matches!(target.kind, TypeKind::Number | TypeKind::Bool | TypeKind::Enum { .. })
}
