//! The idioms in which a use after a move is, or may well be, correct.

use crate::tree::{
    Call, Copying, Expr, ExprKind, Function, Lambda, Place, Stmt, SymbolId, TypeKind, Usage,
    Variable,
};

pub fn may_decline(call: &Call) -> bool {
    call.name.starts_with("try")
        || call.name.starts_with("Try")
        || call.callee.is_none() && matches!(&*call.name, "get" | "forward")
        || call.is(|callee| {
            matches!(callee.result.kind, TypeKind::Bool | TypeKind::RvalueReference(_))
        })
}

/// The steps of the loops in which the counter decides whether `place` is moved. That is how a
/// loop copies in all rounds but the last, so the move is taken not to come round.
pub fn steps_after_last_round<'tree>(place: &Place, function: &'tree Function) -> Vec<&'tree Expr> {
    let mut steps = Vec::new();
    function.body.each_statement(&mut |statement| {
        let Stmt::Loop { body, step: Some(step), .. } = statement else { return };
        let mut counters = step.variables();
        counters.retain(|counter| matches!(counter.ty.kind, TypeKind::Number));
        let mut is_chosen = false;
        body.each_statement(&mut |inner| {
            if matches!(inner, Stmt::If { condition, .. } if counts(condition, &counters)) {
                inner.each_expression(&mut |part, _| {
                    is_chosen |= is_move_of(part, place);
                });
            }
        });
        steps.extend(is_chosen.then_some(step));
    });
    steps
}

/// The smart pointers and optionals that `place` is moved into. A test of one asks whether it was.
pub fn move_targets(place: &Place, function: &Function) -> Vec<SymbolId> {
    let mut move_targets = Vec::new();
    function.body.each_expression(&mut |expression, _| {
        if let Some(call) = expression.call().filter(|call| call.is_std(&["operator="]))
            && call.argument(0).is_some_and(|value| is_move_of(value, place))
            && let Some(target) = call.object().and_then(Expr::variable)
            && (target.ty.is_smart_pointer() || target.ty.is_std(&["optional"]))
        {
            move_targets.push(target.id());
        }
    });
    move_targets
}

fn is_move_of(expression: &Expr, place: &Place) -> bool {
    matches!(&expression.kind, ExprKind::Move(moved) if moved.place().is_some_and(|moved| moved.is(place)))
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

pub fn copies(lambda: &Lambda, place: &Place) -> bool {
    lambda
        .captures
        .iter()
        .any(|(value, _)| value.variable().is_some_and(|copied| copied.id() == place.variable.id()))
}

/// False where a move is harmless, or where a new value could arrive unseen.
pub fn can_follow(place: &Place, function: &Function) -> bool {
    let moves_in_parts = place.fields.is_empty()
        && (function.declaration.is_copy_or_move_constructor
            || &*function.declaration.name == "operator=")
        && function.parameters.first().is_some_and(|other| {
            other.id() == place.variable.id() && other.ty.referent().is_unknown()
        });
    let mut has_alias = false;
    let overlaps =
        |expression: &Expr| expression.place().is_some_and(|other| other.contains(place));
    let is_aliased = |value: &Expr, usage| match &value.kind {
        ExprKind::Address(object) => overlaps(object) && !value.ty.target().is_const,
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
        ExprKind::Lambda(lambda) if !copies(lambda, place) => {
            lambda.function.body.each_expression_with_lambdas(&mut |inner, usage| {
                has_alias |=
                    matches!(usage, Usage::Overwritten | Usage::Escaped) && overlaps(inner);
            });
        }
        _ => {}
    });
    place.variable.function.is_some()
        && place.ty().copying() != Copying::Cheap
        && !place.ty().is_const
        && !moves_in_parts
        && !has_alias
}
