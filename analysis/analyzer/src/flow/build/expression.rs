//! The order of evaluation inside expressions.

use super::Builder;
use crate::flow::path_condition::Fact;
use crate::flow::trace::Branch;
use crate::flow::{Action, Bound, Range};
use crate::tree::{Call, Expr, ExprKind, Operator, Usage};

impl<'tree> Builder<'tree> {
    pub(super) fn evaluate(&mut self, expression: &'tree Expr, usage: Usage) {
        match &expression.kind {
            _ if expression.place().is_some() => {}
            ExprKind::And(..) | ExprKind::Or(..) => return self.choose(expression, |_| {}, |_| {}),
            ExprKind::Conditional(test, then, otherwise) => {
                return self.choose(
                    test,
                    |this| this.initialize_with(then, usage),
                    |this| this.initialize_with(otherwise, usage),
                );
            }
            ExprKind::List(_) | ExprKind::Lambda(_) => {
                let elements = expression.operands(usage).into_iter();
                elements.for_each(|(element, usage)| self.initialize_with(element, usage));
            }
            ExprKind::Block(statements, last) => {
                return self.scoped(|this| {
                    statements.iter().for_each(|statement| this.statement(statement));
                    last.iter().for_each(|last| this.evaluate(last, usage));
                });
            }
            ExprKind::Assign(target, value) if target.ty.is_scalar() => {
                match self.subjects.of(target) {
                    Some(subject) => self
                        .assign(subject, value, &|this| this.evaluate(target, Usage::Overwritten)),
                    None => self.operands(expression, usage),
                }
            }
            ExprKind::Update(target, operator, amount) => {
                self.operands(expression, usage);
                let amount = amount.as_ref().map_or(Some(1), |amount| amount.constant());
                if let Some(bit) =
                    amount.filter(|it| *operator == Operator::BitOr && it.count_ones() == 1)
                {
                    for subject in [self.subjects.of(target), self.subjects.of_flag(target, bit)]
                        .into_iter()
                        .flatten()
                    {
                        self.fact(Fact::Learn(subject, Range::of(Bound::TRUE)));
                    }
                }
                let step = match operator {
                    Operator::Add => amount,
                    Operator::Subtract => amount.and_then(i64::checked_neg),
                    _ => None,
                };
                if let Some((counter, step)) = self.subjects.of(target).zip(step) {
                    // A pointer that is moved is not null.
                    self.fact(match target.ty.is_pointer() {
                        true => Fact::Learn(counter, Range::of(Bound::TRUE)),
                        // The ranges are signed, and hold its greatest values below zero.
                        false if target.ty.is_unsigned && step < 0 => Fact::Forget(counter),
                        false => Fact::Count(counter, step),
                    });
                }
            }
            _ => self.operands(expression, usage),
        }
        self.act(Action::Evaluate(expression, usage));
        match &expression.kind {
            ExprKind::Throw(_) if self.handlers.is_empty() => {
                self.act(Action::Exit { site: expression.site, is_throw: true });
                self.leave_for(None);
            }
            ExprKind::Throw(_) => self.leave_for(self.handlers.last().copied()),
            ExprKind::Call(call)
                if call.is(|callee| {
                    callee.is_noreturn.get()
                        || callee.is_constructor
                            && expression.ty.record().is_some_and(|it| it.is_fatal)
                }) =>
            {
                self.leave_for(None)
            }
            _ => {}
        }
    }

    /// A callee throws, moves and writes only once all its operands are evaluated.
    fn operands(&mut self, expression: &'tree Expr, usage: Usage) {
        let (written, read): (Vec<_>, Vec<_>) =
            expression.operands(usage).into_iter().partition(|(operand, usage)| {
                matches!(usage, Usage::Overwritten | Usage::Escaped) && operand.place().is_some()
            });
        read.iter().for_each(|&(operand, usage)| self.evaluate(operand, usage));
        if let Some(&handler) =
            self.handlers.last().filter(|_| expression.call().is_some_and(can_throw))
        {
            let call = self.current;
            self.fork_from(call);
            self.record(expression.site, Branch::Throw);
            self.edge_to(handler);
            self.fork_from(call);
        }
        use ExprKind::{Assign, Call, New, Other, Throw};
        if matches!(expression.kind, Assign(..) | Call(_) | New(_) | Other(_) | Throw(_)) {
            read.iter()
                .for_each(|&(operand, usage)| self.consume(operand, usage, expression.call()));
        }
        for (operand, usage) in written {
            self.evaluate(operand, usage);
        }
    }

    /// Evaluates a value that is handed over as soon as it has been computed.
    pub(super) fn initialize_with(&mut self, value: &'tree Expr, usage: Usage) {
        self.evaluate(value, usage);
        self.consume(value, usage, None);
    }

    fn consume(&mut self, operand: &'tree Expr, usage: Usage, call: Option<&'tree Call>) {
        if let (ExprKind::Move(moved), Usage::Consumed) = (&operand.kind, usage) {
            self.act(Action::Consume(moved, call));
        }
    }
}

/// `unlock` does not throw, though the standard's is not declared so.
fn can_throw(call: &Call) -> bool {
    !call.is(|callee| !callee.can_throw) && !call.name.to_ascii_lowercase().contains("unlock")
}
