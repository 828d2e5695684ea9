//! The control flow inside expressions, and what each branch learns.

use super::{BlockId, Builder};
use crate::flow::graph::{Claim, Step, Subject};
use crate::flow::{Action, Exit};
use crate::tree::{Call, Comparison, Expr, ExprKind, TypeKind, Usage};

impl<'tree> Builder<'tree> {
    pub(super) fn evaluate(&mut self, expression: &'tree Expr, usage: Usage) {
        match &expression.kind {
            _ if expression.place().is_some() => {}
            ExprKind::And(..) | ExprKind::Or(..) => return self.choose(expression, |_| {}, |_| {}),
            ExprKind::Conditional(test, then, otherwise) => {
                return self.choose(
                    test,
                    |this| this.evaluate(then, usage),
                    |this| this.evaluate(otherwise, usage),
                );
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
            _ => self.operands(expression, usage),
        }
        self.act(Action::Evaluate(expression, usage));
        match &expression.kind {
            ExprKind::Throw(_) if self.handlers.is_empty() => {
                self.act(Action::Exit(Exit { site: expression.site, is_throw: true, value: None }));
                self.leave_for(None);
            }
            ExprKind::Throw(_) => self.leave_for(self.handlers.last().copied()),
            ExprKind::Call(call) if call.is(|callee| callee.is_noreturn) => self.leave_for(None),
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
            self.edge_to(handler);
            self.fork_from(self.current);
        }
        use ExprKind::{Assign, Call, Lambda, New, Other, Throw};
        if matches!(
            expression.kind,
            Assign(..) | Call(_) | Lambda(_) | New(_) | Other(_) | Throw(_)
        ) {
            read.iter()
                .for_each(|&(operand, usage)| self.consume(operand, usage, expression.call()));
        }
        written.into_iter().for_each(|(operand, usage)| self.evaluate(operand, usage));
    }

    pub(super) fn consume(
        &mut self,
        operand: &'tree Expr,
        usage: Usage,
        call: Option<&'tree Call>,
    ) {
        if let (ExprKind::Move(moved), Usage::Consumed) = (&operand.kind, usage) {
            self.act(Action::Consume(moved, call));
        }
    }

    /// Evaluates `value` and stores it. A truth value or a call's result splits the path, so that
    /// a later test of the target sees what a test of the value would have.
    pub(super) fn assign(
        &mut self,
        subject: Subject,
        value: &'tree Expr,
        store: &dyn Fn(&mut Self),
    ) {
        let stored = |value, is_equal| {
            move |this: &mut Self| {
                store(this);
                this.step(Step::Learn(Claim { subject, value, is_equal }));
            }
        };
        if let Some(constant) = value.constant() {
            stored(constant, true)(self);
        } else if matches!(value.ty.kind, TypeKind::Bool) || is_test(value) {
            self.choose(value, stored(0, false), stored(0, true));
        } else {
            self.evaluate(value, Usage::Read);
            store(self);
        }
    }

    pub(super) fn branch(&mut self, condition: &'tree Expr, if_true: BlockId, if_false: BlockId) {
        match &condition.kind {
            ExprKind::Constant(value) => self.edge_to(if *value == 0 { if_false } else { if_true }),
            ExprKind::Cast(operand) => self.branch(operand, if_true, if_false),
            ExprKind::Not(operand) => self.branch(operand, if_false, if_true),
            ExprKind::And(left, right) => {
                self.go_on_if(Some(left), if_false);
                self.branch(right, if_true, if_false);
            }
            ExprKind::Or(left, right) => {
                let otherwise = self.new_block();
                self.branch(left, if_true, otherwise);
                self.current = otherwise;
                self.branch(right, if_true, if_false);
            }
            ExprKind::Comma(left, right) => {
                self.evaluate(left, Usage::Discarded);
                self.branch(right, if_true, if_false);
            }
            ExprKind::Compare(Comparison::Equal, left, right) => {
                match (left.constant(), right.constant()) {
                    (_, Some(value)) => self.compare(left, value, if_true, if_false),
                    (Some(value), _) => self.compare(right, value, if_true, if_false),
                    _ => self.test(condition, 0, if_false, if_true),
                }
            }
            _ => self.test(condition, 0, if_false, if_true),
        }
    }

    fn compare(&mut self, operand: &'tree Expr, value: i64, if_equal: BlockId, if_not: BlockId) {
        match value {
            0 => self.branch(operand, if_not, if_equal),
            1 if matches!(operand.ty.kind, TypeKind::Bool) => {
                self.branch(operand, if_equal, if_not)
            }
            _ => self.test(operand, value, if_equal, if_not),
        }
    }

    fn test(&mut self, operand: &'tree Expr, value: i64, if_equal: BlockId, if_not: BlockId) {
        self.evaluate(operand, Usage::Tested);
        let tested = match &operand.without_casts().kind {
            ExprKind::Assign(target, _) => target,
            _ => operand.without_casts(),
        };
        // `f() < 0` looks for an error code, like `f() != 0`.
        let call = match &tested.kind {
            ExprKind::Compare(Comparison::Less, left, right) if right.constant() == Some(0) => left,
            _ => tested,
        };
        let call =
            matches!(call.kind, ExprKind::Call(_) | ExprKind::DynamicCast(..)).then_some(call);
        let (subject, from) = (self.subjects.of(tested), self.current);
        for (is_equal, target) in [(true, if_equal), (false, if_not)] {
            self.fork_from(from);
            // A result that is not the error code that was looked for counts as zero.
            call.into_iter()
                .for_each(|call| self.act(Action::Outcome(call, is_equal == (value != 0))));
            subject
                .into_iter()
                .for_each(|subject| self.step(Step::Require(Claim { subject, value, is_equal })));
            self.edge_to(target);
        }
    }
}

fn is_test(value: &Expr) -> bool {
    use ExprKind::{And, Call, Compare, DynamicCast, Not, Or};
    matches!(
        value.without_casts().kind,
        And(..) | Call(_) | Compare(..) | DynamicCast(..) | Not(_) | Or(..)
    )
}

/// `unlock` does not throw, though the standard's is not declared so.
fn can_throw(call: &Call) -> bool {
    !call.is(|callee| !callee.can_throw) && !call.name.to_ascii_lowercase().contains("unlock")
}
