//! The idioms in which a use after a move is, or may well be, correct.

use heck::ToSnakeCase;

use super::object::Object;
use crate::tree::{
    Call, Copying, Expr, ExprKind, Function, Lambda, Stmt, SymbolId, TypeKind, Unit, Usage,
    Variable,
};

/// How many calls deep the bodies of callees are read.
const MAX_DEPTH: u32 = 3;

/// Words in the names of what lets another thread run.
const SYNCHRONIZING: &[&str] = &["guard", "join", "lock", "locker", "sleep", "unlock", "wait"];

pub fn may_decline(call: &Call) -> bool {
    call.name.starts_with("try")
        || call.name.starts_with("Try")
        || call.is_std(&["forward_as_tuple"])
        || call.callee.is_none() && matches!(&*call.name, "get" | "forward")
        || call.is(|callee| {
            matches!(callee.result.kind, TypeKind::Bool | TypeKind::RvalueReference(_))
        })
}

/// A forwarding reference binds to anything, so its function often only reads it.
pub fn takes_forwarded(unit: &Unit, call: &Call) -> bool {
    takes_within(unit, call, MAX_DEPTH)
}

fn takes_within(unit: &Unit, call: &Call, depth: u32) -> bool {
    let Some(callee) = unit.body_of(call).filter(|_| depth > 0) else {
        return !call.name.contains("format") && !call.name.contains("print");
    };
    let is_taken = |(value, usage): &(&Expr, Usage)| match &value.kind {
        ExprKind::Move(moved) if *usage == Usage::Consumed => {
            let root = Object::of(moved).and_then(|it| it.root);
            callee
                .parameters
                .iter()
                .any(|it| it.ty.is_reference() && root.is_some_and(|root| root.id() == it.id()))
        }
        _ => false,
    };
    let mut takes = callee.declaration.is_copy_or_move_constructor;
    callee.body.each_expression(&mut |expression, usage| {
        takes = takes
            || expression.operands(usage).iter().any(is_taken)
                && (expression.call()).is_none_or(|inner| {
                    !may_decline(inner) && takes_within(unit, inner, depth - 1)
                });
    });
    takes
}

/// Whether `call` is of a method of `this` whose body shows that it gives `member` no new value.
pub fn keeps_members(unit: &Unit, call: &Call, member: &Object) -> bool {
    member.root.is_none() && is_on_this(call) && keeps_within(unit, call, member, MAX_DEPTH)
}

fn is_on_this(call: &Call) -> bool {
    let object = call.object().and_then(|object| Object::of(object.without_casts()));
    object.is_some_and(|object| object.root.is_none() && object.is_whole())
}

fn keeps_within(unit: &Unit, call: &Call, member: &Object, depth: u32) -> bool {
    let Some(method) = unit.body_of(call).filter(|_| depth > 0) else { return false };
    let mut keeps = true;
    method.body.each_expression_with_lambdas(&mut |expression, usage| {
        keeps = keeps
            && match &expression.kind {
                ExprKind::Member(_, field) => !(member.passes(field) && usage.can_change()),
                ExprKind::Call(inner) => {
                    !synchronizes(&inner.name)
                        && (!is_on_this(inner) || keeps_within(unit, inner, member, depth - 1))
                }
                _ => true,
            };
    });
    keeps
}

pub fn synchronizes(name: &str) -> bool {
    name.to_snake_case().split('_').any(|word| SYNCHRONIZING.contains(&word))
}

/// The steps of the loops in which the counter decides whether `object` is moved. That is how a
/// loop copies in all rounds but the last, so the move is taken not to come round.
pub fn steps_after_last_round<'tree>(
    object: &Object,
    function: &'tree Function,
) -> Vec<&'tree Expr> {
    let mut steps = Vec::new();
    function.body.each_statement(&mut |statement| {
        let Stmt::Loop { body, step: Some(step), .. } = statement else { return };
        let mut counters = step.variables();
        counters.retain(|counter| matches!(counter.ty.kind, TypeKind::Number));
        let mut is_chosen = false;
        body.each_statement(&mut |inner| {
            if matches!(inner, Stmt::If { condition, .. } if counts(condition, &counters)) {
                inner.each_expression(&mut |part, _| {
                    is_chosen |= is_move_of(part, object);
                });
            }
        });
        steps.extend(is_chosen.then_some(step));
    });
    steps
}

/// The smart pointers and optionals that `object` is moved into. A test of one asks whether it was.
pub fn move_targets(object: &Object, function: &Function) -> Vec<SymbolId> {
    let mut move_targets = Vec::new();
    function.body.each_expression(&mut |expression, _| {
        if let Some(call) = expression.call().filter(|call| call.is_std(&["operator="]))
            && call.argument(0).is_some_and(|value| is_move_of(value, object))
            && let Some(target) = call.object().and_then(Expr::variable)
            && (target.ty.is_smart_pointer() || target.ty.is_std(&["optional"]))
        {
            move_targets.push(target.id());
        }
    });
    move_targets
}

fn is_move_of(expression: &Expr, object: &Object) -> bool {
    matches!(&expression.kind, ExprKind::Move(moved) if object.is_named_by(moved))
}

/// Whether a condition is arithmetic on a counter, and not on the data that it selects.
fn counts(condition: &Expr, counters: &[&Variable]) -> bool {
    match &condition.without_casts().kind {
        ExprKind::Variable(variable) => {
            counters.iter().any(|counter| counter.id() == variable.id())
        }
        ExprKind::Not(_) | ExprKind::Compare(..) | ExprKind::Arithmetic(..) => {
            let operands = condition.without_casts().operands(Usage::Read);
            operands.into_iter().any(|(operand, _)| counts(operand, counters))
        }
        _ => false,
    }
}

pub fn copies(lambda: &Lambda, object: &Object) -> bool {
    lambda
        .captures
        .iter()
        .any(|(value, _)| value.variable().is_some_and(|copied| object.starts_at(copied)))
}

/// False where a move is harmless, or where a new value could arrive unseen.
pub fn can_follow(object: &Object, function: &Function) -> bool {
    let moves_in_parts = object.is_whole()
        && (function.declaration.is_copy_or_move_constructor
            || &*function.declaration.name == "operator=")
        && function
            .parameters
            .first()
            .is_some_and(|other| object.starts_at(other) && other.ty.referent().is_unknown());
    let mut has_alias = false;
    let overlaps =
        |expression: &Expr| Object::of(expression).is_some_and(|other| other.contains(object));
    let is_aliased = |value: &Expr, usage| match &value.kind {
        ExprKind::Address(operand) => overlaps(operand) && !value.ty.target().is_const,
        _ => usage == Usage::Escaped && overlaps(value),
    };
    function.body.each_statement(&mut |statement| {
        if matches!(statement, Stmt::Declare(..)) {
            has_alias |=
                statement.expressions().into_iter().any(|(value, usage)| is_aliased(value, usage));
        }
    });
    function.body.each_expression(&mut |expression, _| match &expression.kind {
        ExprKind::Assign(_, value) => has_alias |= is_aliased(value, Usage::Read),
        ExprKind::Lambda(lambda) if !copies(lambda, object) => {
            lambda.function.body.each_expression_with_lambdas(&mut |inner, usage| {
                has_alias |=
                    matches!(usage, Usage::Overwritten | Usage::Escaped) && overlaps(inner);
            });
        }
        _ => {}
    });
    object.root.map_or(!object.is_whole(), |variable| variable.function.is_some())
        // While a coroutine is suspended, anything may run.
        && (object.is_direct() || !function.is_coroutine)
        && object.ty.copying() != Copying::Cheap
        && !object.ty.is_const
        && !moves_in_parts
        && !has_alias
}
