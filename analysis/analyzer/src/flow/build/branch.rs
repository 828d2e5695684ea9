//! Branches, and what each side learns.

use super::{BlockId, Builder};
use crate::flow::Action;
use crate::flow::graph::Step;
use crate::flow::path_condition::{Bound, Constraint, Subject};
use crate::tree::{Comparison, Expr, ExprKind, TypeKind, Usage};

impl<'tree> Builder<'tree> {
    /// Evaluates `value` and stores it. A truth value or a call's result splits the path, so that
    /// a later test of the target sees what a test of the value would have.
    pub(super) fn assign(
        &mut self,
        subject: Subject,
        value: &'tree Expr,
        store: &dyn Fn(&mut Self),
    ) {
        let stored = |bound| {
            move |this: &mut Self| {
                store(this);
                this.step(Step::Learn(Constraint { subject, bound }));
            }
        };
        let assigned = |value| move |this: &mut Self| this.assign(subject, value, store);
        use ExprKind::*;
        match &value.without_casts().kind {
            Constant(constant) => stored(Bound::Is(*constant))(self),
            Comma(first, last) => {
                self.evaluate(first, Usage::Discarded);
                assigned(last)(self);
            }
            Conditional(test, then, otherwise) => {
                self.choose(test, assigned(then), assigned(otherwise))
            }
            And(..) | Call(_) | Compare(..) | DynamicCast(_) | Not(_) | Or(..) => {
                self.choose(value, stored(Bound::TRUE), stored(Bound::FALSE));
            }
            _ if matches!(value.ty.kind, TypeKind::Bool) => {
                self.choose(value, stored(Bound::TRUE), stored(Bound::FALSE))
            }
            kind => {
                self.evaluate(value, Usage::Read);
                if matches!(kind, Address(_) | New(_)) {
                    stored(Bound::TRUE)(self)
                } else {
                    store(self)
                }
            }
        }
    }

    /// The paths on which `a || b` holds have nothing in common but that, so the whole of a
    /// condition is a subject too.
    pub(super) fn decide(&mut self, condition: &'tree Expr, if_true: BlockId, if_false: BlockId) {
        match &condition.without_casts().kind {
            ExprKind::Not(operand) => self.decide(operand, if_false, if_true),
            ExprKind::And(..) | ExprKind::Or(..) => {
                let ([held, failed], subject) = (self.new_blocks(), self.subjects.of(condition));
                self.branch(condition, held, failed);
                for (block, bound, target) in
                    [(held, Bound::TRUE, if_true), (failed, Bound::FALSE, if_false)]
                {
                    self.current = block;
                    self.require(subject, bound);
                    self.edge_to(target);
                }
            }
            _ => self.branch(condition, if_true, if_false),
        }
    }

    fn branch(&mut self, condition: &'tree Expr, if_true: BlockId, if_false: BlockId) {
        match &condition.kind {
            ExprKind::Constant(value) => self.edge_to(if *value == 0 { if_false } else { if_true }),
            ExprKind::Cast(operand) => self.branch(operand, if_true, if_false),
            ExprKind::Not(operand) => self.branch(operand, if_false, if_true),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let undecided = self.new_block();
                match condition.kind {
                    ExprKind::And(..) => self.branch(left, undecided, if_false),
                    _ => self.branch(left, if_true, undecided),
                }
                self.current = undecided;
                self.branch(right, if_true, if_false);
            }
            ExprKind::Comma(left, right) => {
                self.evaluate(left, Usage::Discarded);
                self.branch(right, if_true, if_false);
            }
            _ => match bound_of(condition) {
                Some((operand, Bound::FALSE)) => self.branch(operand, if_false, if_true),
                Some((operand, Bound::Is(1))) if matches!(operand.ty.kind, TypeKind::Bool) => {
                    self.branch(operand, if_true, if_false);
                }
                Some((operand, bound)) => self.test(operand, bound, if_true, if_false),
                None => self.test(condition, Bound::TRUE, if_true, if_false),
            },
        }
    }

    fn test(&mut self, operand: &'tree Expr, bound: Bound, if_true: BlockId, if_false: BlockId) {
        self.evaluate(operand, Usage::Tested);
        let (subject, from) = (self.subject_of_test(operand), self.current);
        for (bound, target) in [(bound, if_true), (bound.opposite(), if_false)] {
            self.fork_from(from);
            // A result that is not the error code that was looked for counts as zero.
            self.outcome(operand, !bound.admits(0));
            self.act(Action::Bounded(operand, bound));
            self.require(subject, bound);
            self.edge_to(target);
        }
    }

    pub(super) fn subject_of_test(&mut self, tested: &Expr) -> Option<Subject> {
        match &tested.without_casts().kind {
            ExprKind::Assign(target, _) => self.subjects.of(target),
            _ => self.subjects.of(tested),
        }
    }

    pub(super) fn outcome(&mut self, tested: &'tree Expr, is_nonzero: bool) {
        let tested = tested.without_casts();
        if matches!(tested.kind, ExprKind::Call(_) | ExprKind::DynamicCast(_)) {
            self.act(Action::Outcome(tested, is_nonzero));
        }
    }

    pub(super) fn require(&mut self, subject: Option<Subject>, bound: Bound) {
        if let Some(subject) = subject {
            self.step(Step::Require(Constraint { subject, bound }));
        }
    }
}

/// What a comparison with a constant says of its other operand.
pub fn bound_of(condition: &Expr) -> Option<(&Expr, Bound)> {
    if let ExprKind::Not(opposite) = &condition.kind {
        return bound_of(opposite).map(|(operand, bound)| (operand, bound.opposite()));
    }
    let ExprKind::Compare(comparison, left, right) = &condition.kind else { return None };
    match (comparison, left.constant(), right.constant()) {
        (Comparison::Equal, _, Some(value)) => Some((left, Bound::Is(value))),
        (Comparison::Equal, Some(value), _) => Some((right, Bound::Is(value))),
        (Comparison::Less, _, Some(value)) => Some((left, Bound::Below(value))),
        (Comparison::Less, Some(value), _) => Some((right, Bound::AtLeast(value.checked_add(1)?))),
        _ => None,
    }
}
