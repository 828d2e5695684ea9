//! What a function does with a handle, wherever it mentions it.

use std::ptr;

use rustc_hash::FxHashMap;

use super::Context;
use super::origins::{self, Origin};
use crate::models::Effect;
use crate::tree::{Call, Expr, ExprKind, Function, Stmt, TypeKind, Usage};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It needs the resource, and leaves it with this function.
    Access,
    Release,
    /// Other code, or another name, may release it now.
    HandOn,
}

/// The uses of the handle with this [spelling](Expr::spelling), by the expression that makes them.
pub struct Uses<'a> {
    context: &'a Context<'a>,
    /// Its own, and those of its copies.
    spellings: Vec<u64>,
    found: FxHashMap<*const Expr, Vec<Use>>,
}

impl<'a> Uses<'a> {
    pub fn of(context: &'a Context<'a>, function: &Function, handle: u64) -> Uses<'a> {
        let mut uses = Uses {
            context,
            spellings: [vec![handle], copies(function, handle)].concat(),
            found: FxHashMap::default(),
        };
        function.body.each_statement(&mut |statement| uses.note_statement(statement));
        function
            .body
            .each_expression(&mut |expression, usage| uses.note_expression(expression, usage));
        function.body.each_statement(&mut |statement| uses.note_loop(statement));
        uses
    }

    /// A loop that hands it on is taken to run.
    fn note_loop(&mut self, statement: &Stmt) {
        if let Stmt::Loop { body, .. } | Stmt::ForEach { body, .. } = statement {
            let (mut hands_on, mut renews) = (false, false);
            body.each_expression(&mut |part, usage| {
                hands_on |= self.at(part).contains(&Use::HandOn);
                renews |= usage == Usage::Overwritten && self.is_handle(part);
            });
            if let Some(&(head, usage)) =
                statement.expressions().first().filter(|_| hands_on && !renews)
            {
                head.each_part(usage, &mut |part, _| self.add(part, Use::HandOn));
            }
        }
    }

    pub fn at(&self, expression: &Expr) -> &[Use] {
        self.found.get(&ptr::from_ref(expression)).map_or(&[], Vec::as_slice)
    }

    /// Whether `expression` is the handle, or an assignment to it, which has the same value.
    pub fn is_handle(&self, expression: &Expr) -> bool {
        match &expression.without_casts().kind {
            ExprKind::Assign(target, _) | ExprKind::Update(target, ..) => self.is_handle(target),
            _ => expression.spelling().is_some_and(|spelling| self.spellings.contains(&spelling)),
        }
    }

    /// A released member is often set anew by a callee, through another pointer, or together with its whole object.
    pub fn may_write_member(&self, expression: &Expr, member: &str) -> bool {
        match &expression.kind {
            ExprKind::Assign(target, _) => match &target.kind {
                ExprKind::Member(_, field) if field.symbol.short_name() == member => true,
                _ => !target.ty.is_scalar(),
            },
            ExprKind::Call(call) if call.is(|callee| callee.is_system) => {
                let releases = self
                    .context
                    .effects(call)
                    .any(|effect| matches!(effect, Effect::Releases { .. }));
                let mut operands = call.receiver.iter().chain(&call.arguments);
                !releases
                    && operands.any(|(operand, _)| {
                        operand.without_casts().ty.target().record().is_some()
                            || matches!(operand.kind, ExprKind::Address(_))
                                && !operand.ty.target().is_const
                    })
            }
            ExprKind::Call(_) => true,
            _ => false,
        }
    }

    fn add(&mut self, expression: &Expr, kind: Use) {
        self.found.entry(expression).or_default().push(kind);
    }

    /// The mentions of the handle that `value` points into, or that a reference is bound through.
    fn sources<'e>(&self, value: &'e Expr, is_bound: bool) -> Vec<&'e Expr> {
        let mut origins = origins::of_value(value);
        origins.extend(if is_bound { origins::of_address(value) } else { Vec::new() });
        let values = origins.into_iter().filter_map(|origin| {
            if let Origin::Value(value) = origin { Some(value) } else { None }
        });
        values.filter(|value| self.is_handle(value)).collect()
    }

    fn hand_on(&mut self, value: &Expr, usage: Usage) {
        let is_bound = usage.can_change() || value.ty.record().is_some();
        for source in self.sources(value, is_bound) {
            self.add(source, Use::HandOn);
        }
    }

    fn note_statement(&mut self, statement: &Stmt) {
        if let Stmt::Return(_, Some((value, _))) = statement {
            let pointers =
                self.sources(value, false).into_iter().filter(|source| source.ty.is_pointer());
            pointers
                .filter(|_| value.ty.is_pointer())
                .for_each(|source| self.add(source, Use::Access));
        }
        if matches!(statement, Stmt::Declare(..) | Stmt::Initialize(..) | Stmt::Return(..)) {
            statement
                .expressions()
                .into_iter()
                .for_each(|(value, usage)| self.hand_on(value, usage));
        }
    }

    fn note_expression(&mut self, expression: &Expr, usage: Usage) {
        match &expression.kind {
            ExprKind::Dereference(pointer) | ExprKind::Index(pointer, _)
                if !self.sources(pointer, false).is_empty() =>
            {
                self.add(expression, Use::Access);
            }
            ExprKind::Delete(pointer) if self.is_handle(pointer) => {
                let is_modelled = self.context.catalog.delete_releases();
                self.add(expression, if is_modelled { Use::Release } else { Use::HandOn });
            }
            ExprKind::Call(call) => self.note_call(expression, call, usage),
            // Whether it is released is likely to depend on the answer.
            ExprKind::Compare(_, left, right) if left.constant().or(right.constant()).is_none() => {
                self.hand_on(left, Usage::Read);
                self.hand_on(right, Usage::Read);
            }
            ExprKind::Assign(_, value) => self.hand_on(value, Usage::Read),
            ExprKind::Block(statements, last) => {
                statements.iter().for_each(|outer| {
                    outer.each_statement(&mut |inner| self.note_statement(inner))
                });
                last.iter().for_each(|last| self.hand_on(last, usage));
            }
            // Arithmetic that gives no pointer may still hide one.
            ExprKind::Arithmetic(_, operands) if !expression.ty.is_pointer() => {
                operands.iter().for_each(|operand| self.hand_on(operand, Usage::Read));
            }
            ExprKind::Lambda(_)
            | ExprKind::List(_)
            | ExprKind::New(_)
            | ExprKind::Other(_)
            | ExprKind::Throw(_) => {
                expression
                    .operands(usage)
                    .into_iter()
                    .for_each(|(part, usage)| self.hand_on(part, usage));
            }
            _ => {}
        }
    }

    fn note_call(&mut self, expression: &Expr, call: &Call, result_usage: Usage) {
        if let Some((object, usage)) = call
            .receiver
            .as_ref()
            .filter(|(_, usage)| usage.can_change() && !call.is(|callee| callee.is_std))
        {
            // A method may register its object somewhere, or delete it.
            self.hand_on(object, *usage);
        }
        for (index, (argument, usage)) in call.arguments.iter().enumerate() {
            if self.sources(argument, true).is_empty() {
                continue;
            }
            let releases = self.context.effects(call).any(
                |effect| matches!(effect, Effect::Releases { argument } if *argument == index),
            );
            if releases && self.is_handle(argument) {
                self.add(expression, Use::Release);
                continue;
            }
            let only_uses = self.context.only_uses(call, index);
            if self.is_handle(argument) && needs_resource(call, argument, only_uses) {
                self.add(expression, Use::Access);
            }
            // As with `return strcpy(block, text)`.
            let returns_it = expression.ty.is_pointer()
                && argument.ty.is_pointer()
                && !matches!(result_usage, Usage::Discarded | Usage::Tested)
                && !self.context.effects(call).any(|effect| matches!(effect, Effect::Returns));
            if !only_uses || returns_it {
                let sources =
                    self.sources(argument, usage.can_change() || argument.ty.record().is_some());
                self.found
                    .entry(expression)
                    .or_default()
                    .extend(sources.first().map(|_| Use::HandOn));
            }
        }
    }
}

/// The locals that are declared as copies of a variable, where neither gets another value after.
fn copies(function: &Function, handle: u64) -> Vec<u64> {
    let mut copies = Vec::new();
    function.body.each_statement(&mut |statement| match statement {
        Stmt::Declare(copy, Some(value)) if copy.ty.is_pointer() && !copy.is_static() => {
            let is_copy = value
                .without_casts()
                .variable()
                .is_some_and(|original| original.id() == handle && function.declares(original));
            copies.extend(is_copy.then_some(copy.id()));
        }
        _ => {}
    });
    function.body.each_expression_with_lambdas(&mut |expression, usage| {
        if let Some(changed) = expression.variable().filter(|_| usage.can_change()) {
            copies.retain(|&copy| copy != changed.id() && handle != changed.id());
        }
    });
    copies
}

/// A dead handle can still be printed, or serve as a key.
fn needs_resource(call: &Call, argument: &Expr, only_uses: bool) -> bool {
    let is_printed = call.name.contains("printf")
        && call.argument(0).is_some_and(|first| !ptr::eq(first, argument));
    match &argument.ty.kind {
        TypeKind::Pointer(pointee) if is_printed => {
            let mut formats =
                call.arguments.iter().filter_map(|(format, _)| format.string_literal());
            pointee.size == Some(1) && formats.next().is_some_and(|(text, _)| !text.contains("%p"))
        }
        TypeKind::Pointer(pointee) => {
            only_uses || !matches!(pointee.kind, TypeKind::Void) && !call.is(|callee| callee.is_std)
        }
        _ => only_uses && !is_printed && call.is(|callee| callee.is_system),
    }
}

impl Context<'_> {
    /// Whether a callee neither keeps nor releases an argument.
    fn only_uses(&self, call: &Call, index: usize) -> bool {
        if self.is_modelled_to_only_use(call, index) {
            return true;
        }
        let Some((function, parameter)) =
            self.body(call).and_then(|function| Some((function, function.parameters.get(index)?)))
        else {
            return false;
        };
        let key = (function.symbol().id, index);
        if let Some(&known) = self.only_uses.borrow().get(&key) {
            return known;
        }
        self.only_uses.borrow_mut().insert(key, false);
        let uses = Uses::of(self, function, parameter.id());
        let answer = !parameter.ty.is_reference()
            && !self.has_second_name(function, parameter.id())
            && uses.found.values().flatten().all(|&kind| kind == Use::Access);
        self.only_uses.borrow_mut().insert(key, answer);
        answer
    }
}
