//! The values that an index or a size is sure to take.

use std::collections::BTreeSet;
use std::ptr;

use super::Context;
use crate::flow::{self, Action, Analysis, Bound, Graph};
use crate::tree::{Expr, ExprKind, Function, Operator, Stmt, Usage, Variable};

/// The least and the greatest value, both of which occur.
pub type Range = [i64; 2];

/// Returns the range that `value` is sure to cover whenever `user` is evaluated.
pub fn of(
    context: &Context,
    value: &Expr,
    user: &Expr,
    function: &Function,
    graph: &Graph<Action>,
) -> Option<Range> {
    let range = |operand| of(context, operand, user, function, graph);
    match &value.kind {
        // A narrow type may wrap the value back into the array.
        ExprKind::Cast(operand) => {
            let is_wide = value.ty.size.is_some_and(|bytes| bytes >= 4);
            range(operand).filter(|ends| {
                is_wide || ends.iter().all(|&end| (0..=i8::MAX.into()).contains(&end))
            })
        }
        ExprKind::Constant(constant) => Some([*constant; 2]),
        ExprKind::Variable(variable)
            if function.declares(variable)
                && !variable.ty.is_reference()
                && !context.has_second_name(function, variable.id()) =>
        {
            counter(variable, user, function)
                .or_else(|| Some([sole_value(variable, user, graph)?; 2]))
        }
        ExprKind::Arithmetic(operator, operands) => {
            let [left, right] = &operands[..] else { return None };
            let ([a, b], [c, d]) = (range(left)?, range(right)?);
            // Two ranges may move together, as in `i - i`.
            if a != b && c != d {
                return None;
            }
            let apply = match operator {
                Operator::Add => i64::checked_add,
                Operator::Subtract => i64::checked_sub,
                Operator::Multiply => i64::checked_mul,
                Operator::Other(_) => return None,
            };
            let (first, last) = (apply(a, c)?, apply(b, d)?);
            Some([first.min(last), first.max(last)])
        }
        _ => None,
    }
}

fn is(expression: &Expr, variable: &Variable) -> bool {
    expression.without_casts().variable().is_some_and(|other| other.id() == variable.id())
}

/// The constant that a statement gives the variable.
fn initial_value(statement: &Stmt, variable: &Variable) -> Option<i64> {
    let mut value = None;
    statement.each_statement(&mut |inner| match inner {
        Stmt::Declare(declared, Some(given)) if declared.id() == variable.id() => {
            value = given.constant()
        }
        Stmt::Expression(Expr { kind: ExprKind::Assign(target, given), .. })
            if is(target, variable) =>
        {
            value = given.constant()
        }
        _ => {}
    });
    value
}

/// Returns the range of the counter of a `for` loop with constant bounds, if every round evaluates
/// `user`.
fn counter(variable: &Variable, user: &Expr, function: &Function) -> Option<Range> {
    let mut range = None;
    function.body.each_statement(&mut |statement| {
        if let Stmt::Scope(parts) = statement
            && let [
                init @ (Stmt::Sequence(_) | Stmt::Expression(_)),
                Stmt::Loop { condition: Some(condition), body, step: Some(step), .. },
            ] = &parts[..]
            && let Some(first) = initial_value(init, variable)
            && always_evaluates(body, user)
            && runs_to_its_end(body, variable)
        {
            range = rounds(first, condition, step, variable);
        }
    });
    range
}

fn rounds(first: i64, condition: &Expr, step: &Expr, variable: &Variable) -> Option<Range> {
    let ExprKind::Update(target, operator, amount) = &step.kind else { return None };
    let amount = amount.as_deref().map_or(Some(1), Expr::constant).filter(|&amount| amount > 0)?;
    let (_, bound) = flow::bound_of(condition)
        .filter(|(tested, _)| is(tested, variable) && is(target, variable))?;
    let span = |distance: i64| distance / amount * amount;
    match (operator, bound) {
        _ if !bound.admits(first) => None,
        (Operator::Add, Bound::Below(limit)) => {
            Some([first, first + span(limit.checked_sub(first)? - 1)])
        }
        (Operator::Subtract, Bound::AtLeast(limit)) => {
            Some([first - span(first.checked_sub(limit)?), first])
        }
        _ => None,
    }
}

fn always_evaluates(statement: &Stmt, wanted: &Expr) -> bool {
    fn within(expression: &Expr, wanted: &Expr) -> bool {
        let always = match expression.kind {
            ExprKind::And(..) | ExprKind::Or(..) | ExprKind::Conditional(..) => 1,
            _ => usize::MAX,
        };
        let mut operands = expression.operands(Usage::Read).into_iter().take(always);
        ptr::eq(expression, wanted) || operands.any(|(operand, _)| within(operand, wanted))
    }
    match statement {
        Stmt::Scope(list) | Stmt::Sequence(list) => match &list[..] {
            [init, Stmt::Loop { condition: Some(condition), body, .. }] => {
                let first_test = flow::bound_of(condition).and_then(|(tested, bound)| {
                    Some(bound.admits(initial_value(init, tested.without_casts().variable()?)?))
                });
                always_evaluates(init, wanted)
                    || first_test == Some(true) && always_evaluates(body, wanted)
            }
            _ => list.iter().any(|inner| always_evaluates(inner, wanted)),
        },
        Stmt::Loop { .. } => false,
        _ => statement.expressions().into_iter().any(|(expression, _)| within(expression, wanted)),
    }
}

fn runs_to_its_end(body: &Stmt, counter: &Variable) -> bool {
    let mut is_cut = false;
    body.each_statement(&mut |inner| {
        is_cut |=
            matches!(inner, Stmt::Break(_) | Stmt::Continue(_) | Stmt::Goto(..) | Stmt::Return(..))
    });
    body.each_expression(&mut |part, usage| {
        is_cut |= is(part, counter) && usage.can_change()
            || matches!(part.kind, ExprKind::Throw(_))
            || part.call().is_some_and(|call| call.is(|callee| callee.is_noreturn.get()));
    });
    !is_cut
}

/// The constant that the variable has on every path to `user`.
fn sole_value(variable: &Variable, user: &Expr, graph: &Graph<Action>) -> Option<i64> {
    let events = graph.map(|action| match *action {
        Action::Evaluate(expression, _) if ptr::eq(expression, user) => Some(Event::Ask),
        Action::Evaluate(expression, usage) if is(expression, variable) && usage.can_change() => {
            Some(Event::Set(None))
        }
        Action::Evaluate(Expr { kind: ExprKind::Assign(target, value), .. }, _)
            if is(target, variable) =>
        {
            Some(Event::Set(value.constant()))
        }
        // A comparison with something unknown may be the guard.
        Action::Evaluate(Expr { kind: ExprKind::Compare(_, left, right), .. }, _)
            if is(left, variable) || is(right, variable) =>
        {
            Some(Event::Set(None))
        }
        Action::Declare { variable: declared, value, .. } if declared.id() == variable.id() => {
            Some(Event::Set(value.and_then(Expr::constant)))
        }
        _ => None,
    });
    let mut values = Values::default();
    flow::run(&events, &mut values);
    values.0.pop_first().filter(|_| values.0.is_empty())?
}

enum Event {
    Set(Option<i64>),
    Ask,
}

#[derive(Default)]
struct Values(BTreeSet<Option<i64>>);

impl Analysis for Values {
    type Event = Event;
    type State = Option<i64>;

    fn apply(&mut self, event: &Event, value: &mut Option<i64>, _: &mut flow::Path) {
        match event {
            Event::Set(new) => *value = *new,
            Event::Ask => _ = self.0.insert(*value),
        }
    }
}
