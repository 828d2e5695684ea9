//! What calls do to sizes and buffers, by their summaries and by the standard containers' rules.

use super::values::{SEQUENCES, kind_of, stride_of};
use super::{Access, Event, Translator, is_string, roots};
use crate::memory::bounds::facts::Reason;
use crate::memory::bounds::places::{Damage, element_of, is_array};
use crate::memory::bounds::summary::{Formula, Input, Summary, Target};
use crate::memory::bounds::term::{Key, Kind, Term};
use crate::memory::bounds::{Buffer, Region};
use crate::tree::{Call, Expr, ExprKind, Usage};

/// The methods of a container that are not `const`, and yet keep its length.
#[rustfmt::skip]
const KEEP_LENGTH: &[&str] = &[
    "at", "back", "begin", "data", "end", "front", "operator[]", "rbegin", "rend", "reserve",
    "shrink_to_fit",
];

impl<'a> Translator<'a> {
    pub(super) fn call(&mut self, expression: &'a Expr, call: &'a Call, usage: Usage) {
        if let Some(container) = call.object().filter(|_| call.is_std(&["operator[]"])) {
            return self.subscript(expression, container, usage);
        }
        let result = kind_of(&expression.ty).filter(|_| usage != Usage::Discarded);
        let result = result.map(|kind| self.places.result(expression, kind));
        self.events.extend(result.map(|key| Event::Set(key, Term::Unknown)));
        let is_system = call.is(|callee| callee.is_system) || call.name.starts_with("__builtin_");
        let summary = self.context.summary(call).filter(|_| !is_system);
        let is_library = call.receiver.is_none() && call.callee.is_some() && summary.is_none();
        let is_modelled = self.modelled_writes(expression, call);
        let lengths = if is_library { self.library(expression, call, result) } else { Vec::new() };
        if let Some(summary) = summary.filter(|_| !is_modelled) {
            self.summarized(expression, call, &summary.bounds, result);
        }
        if result.is_some_and(|result| result.kind == Kind::Number) {
            self.vet_arguments(call, is_system);
        }
        // A new length may be computed from the old one, which the call then overwrites.
        let lengths = lengths.into_iter().chain(self.new_length(call)).map(|(key, length)| {
            let held = self.places.fresh(Kind::Number);
            self.events.push(Event::Set(held, length));
            [Event::Set(key, Term::Of(held)), Event::Set(held, Term::Unknown)]
        });
        let lengths = Vec::from_iter(lengths.flatten());
        let receiver = call.receiver.iter().filter(|_| !call.is_std(KEEP_LENGTH));
        let changes_object = receiver.clone().any(|(_, usage)| usage.can_change());
        receiver.chain(&call.arguments).for_each(|(operand, usage)| self.lend(operand, *usage));
        if !is_system || changes_object {
            self.events.push(Event::Damage(Damage::Exposed, None));
        }
        self.events.extend(lengths);
        if is_library {
            self.line_read(call);
        }
    }

    /// The callee may be a check on what it is given, such as `is_valid(index)`.
    fn vet_arguments(&mut self, call: &Call, is_system: bool) {
        let is_comparison = call.name.contains("cmp") || call.name.contains("nlen");
        for (argument, _) in call.arguments.iter().filter(|_| !is_system || is_comparison) {
            let value = match kind_of(&argument.ty) {
                Some(Kind::Number) => self.value(argument),
                _ if is_string(&argument.ty) => self.length(argument),
                _ => continue,
            };
            self.events.push(Event::Vet(value));
        }
    }

    /// Other code gets the operand, and may change what it can reach.
    pub(super) fn lend(&mut self, operand: &Expr, usage: Usage) {
        let is_writable = element_of(&operand.ty).is_some_and(|element| !element.is_const);
        let object = match &operand.without_casts().kind {
            ExprKind::Address(object) if is_writable && !is_array(object) => Some(&**object),
            ExprKind::Move(object) => Some(&**object),
            _ => usage.can_change().then_some(operand),
        };
        let mut damages = Vec::new();
        if let Some((object, spelling)) = object.and_then(|it| Some((it, it.spelling()?))) {
            let is_scalar = object.ty.is_scalar();
            damages.push(if is_scalar { Damage::Whole(spelling) } else { Damage::Lent(spelling) });
        }
        if is_writable && object.is_none_or(|it| matches!(it.kind, ExprKind::Index(..))) {
            let is_record =
                element_of(&operand.without_casts().ty).is_some_and(|it| it.record().is_some());
            let damage = if is_record { Damage::Lent } else { Damage::Behind };
            damages.extend(roots(operand).into_iter().map(damage));
        }
        self.events.extend(damages.into_iter().map(|damage| Event::Damage(damage, None)));
    }

    fn summarized(&mut self, at: &'a Expr, call: &'a Call, summary: &Summary, result: Option<Key>) {
        for demand in &summary.demands {
            let (start, base) = match &demand.target {
                Target::Argument(index) => match call.argument(*index) {
                    Some(argument) => (self.value(argument), argument),
                    None => continue,
                },
                Target::Own(buffer, bytes) => {
                    (Term::Of(self.places.add_buffer(buffer.clone(), Term::Number(*bytes))), at)
                }
            };
            let pointer = start.plus(self.instance(&demand.offset, call));
            let access = Access {
                pointer,
                bytes: Some(self.instance(&demand.bytes, call)),
                element: demand.element,
                ..self.stretch(at, call, base, demand.is_write)
            };
            self.events.push(Event::Access(access));
        }
        let Some(result) = result else { return };
        if let Some(bytes) = &summary.allocates {
            let bytes = self.instance(bytes, call);
            self.allocate(at, result, Region::Heap, bytes);
        }
        if summary.can_fail {
            self.can_fail(at, result);
        }
        if let Some(most) = &summary.most {
            let most = self.instance(most, call);
            self.at_most(at, result, most);
        }
    }

    fn instance(&mut self, formula: &Formula, call: &Call) -> Term {
        formula.terms.iter().fold(Term::Number(formula.constant), |sum, &(input, factor)| {
            let term = match input {
                Input::Value(index) => call.argument(index).map(|it| self.value(it)),
                Input::Length(index) => call.argument(index).map(|it| self.length(it)),
            };
            sum.plus(term.unwrap_or(Term::Unknown).times(factor))
        })
    }

    /// An access by a callee to any number of bytes, from where `base` points.
    pub(super) fn stretch(
        &mut self,
        at: &'a Expr,
        call: &'a Call,
        base: &'a Expr,
        is_write: bool,
    ) -> Access<'a> {
        Access {
            site: at.site,
            pointer: self.value(base),
            base,
            bytes: None,
            element: None,
            function: Some(&call.name),
            is_write,
            setting: self.survey.setting(at),
        }
    }

    pub(super) fn allocate(&mut self, at: &Expr, result: Key, region: Region, bytes: Term) {
        let size = self.places.fresh(Kind::Number);
        let buffer = Buffer { name: String::new(), region, declared: None };
        let buffer = self.places.add_buffer(buffer, Term::Of(size));
        self.events.extend([
            Event::Set(size, bytes),
            Event::Set(result, Term::Of(buffer)),
            Event::Mark(result, at.site, "the buffer is allocated here"),
        ]);
    }

    pub(super) fn can_fail(&mut self, at: &Expr, result: Key) {
        self.events.extend([
            Event::Limit(result, [Term::Number(-1), Term::Of(result)], Reason::Result),
            Event::Mark(result, at.site, "this call returns -1 if it fails"),
        ]);
    }

    pub(super) fn at_most(&mut self, at: &Expr, result: Key, most: Term) {
        self.events.extend([
            Event::Limit(result, [Term::Of(result), most], Reason::Result),
            Event::Mark(result, at.site, "this call can return as much as the size it is given"),
        ]);
    }

    pub(super) fn new_expression(&mut self, expression: &Expr) {
        let result = self.places.result(expression, Kind::Pointer);
        match expression.array_length().zip(stride_of(&expression.ty)) {
            Some((length, bytes)) => {
                let bytes = self.value(length).times(bytes);
                self.allocate(expression, result, Region::Heap, bytes);
            }
            None => self.events.push(Event::Set(result, Term::Unknown)),
        }
    }

    /// The length of a container that is made by `value`.
    pub(super) fn initial_length(&mut self, value: &Expr) -> Term {
        let call = value.call().filter(|call| call.is(|it| it.is_constructor && it.is_std));
        match call.map(|call| call.argument(0)) {
            Some(None) => Term::Number(0),
            Some(Some(count)) if kind_of(&count.ty) == Some(Kind::Number) => self.value(count),
            _ => Term::Unknown,
        }
    }

    /// The length that a method leaves its container with.
    fn new_length(&mut self, call: &Call) -> Option<(Key, Term)> {
        let container = call.object().filter(|object| object.ty.is_std(SEQUENCES))?;
        let length = match &*call.name {
            "resize" => self.value(call.argument(0)?),
            "clear" => Term::Number(0),
            _ => return None,
        };
        Some((self.length_of_container(container)?, length))
    }
}
