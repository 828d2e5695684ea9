//! Branches, and what each side learns.

use super::{BlockId, Builder};
use crate::flow::path_condition::{Fact, RESULT, Relation, Subject};
use crate::flow::trace::Branch;
use crate::flow::{Action, Bound, Range};
use crate::tree::{Comparison, Expr, ExprKind, Type, TypeKind, Usage};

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
                this.fact(Fact::Learn(subject, Range::of(bound)));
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
            Call(_) | DynamicCast(_) => {
                let [nonzero, zero, done] = self.new_blocks();
                self.evaluate(value, Usage::Read);
                // A question gets the same answer each time, but an action has a result of its own.
                let is_question = matches!(value.ty.kind, TypeKind::Bool)
                    || value.without_casts().call().is_none();
                if let Some(result) = self.subjects.of(value).filter(|_| !is_question) {
                    self.fact(Fact::Forget(result));
                }
                self.test(value.without_casts(), Bound::TRUE, nonzero, zero);
                for (block, bound) in [(nonzero, Bound::TRUE), (zero, Bound::FALSE)] {
                    self.current = block;
                    stored(bound)(self);
                    self.edge_to(done);
                }
                self.current = done;
            }
            And(..) | Compare(..) | Not(_) | Or(..) => {
                self.choose(value, stored(Bound::Is(1)), stored(Bound::FALSE));
            }
            _ if matches!(value.ty.kind, TypeKind::Bool) => {
                self.choose(value, stored(Bound::Is(1)), stored(Bound::FALSE))
            }
            Address(_) | New(_) | This => {
                self.evaluate(value, Usage::Read);
                stored(Bound::TRUE)(self)
            }
            _ => {
                self.evaluate(value, Usage::Read);
                store(self);
                if let Some(source) = self.subject_of_test(value) {
                    self.copy(source, subject);
                }
            }
        }
    }

    /// The path splits on whether the value is zero, so that a test of either decides the other.
    fn copy(&mut self, source: Subject, copy: Subject) {
        if copy == RESULT {
            self.fact(Fact::Copy { source, copy });
        } else if !self.subjects.reads(source, copy) {
            let (from, done) = (self.current, self.new_block());
            for bound in [Bound::TRUE, Bound::FALSE] {
                self.fork_from(from);
                self.fact(Fact::Split { source, copy, range: Range::of(bound) });
                self.fact(Fact::Copy { source, copy });
                self.edge_to(done);
            }
            self.current = done;
        }
    }

    /// The paths on which `a || b` holds have nothing in common but that, so the whole of a
    /// condition is a subject too.
    pub(super) fn decide(&mut self, condition: &'tree Expr, if_true: BlockId, if_false: BlockId) {
        match &condition.without_casts().kind {
            ExprKind::Not(operand) if is_compound(operand) => {
                self.decide(operand, if_false, if_true)
            }
            ExprKind::And(..) | ExprKind::Or(..) => {
                let ([held, failed], subject) = (self.new_blocks(), self.subjects.of(condition));
                self.branch(condition.without_casts(), held, failed);
                for (block, bound, target) in
                    [(held, Bound::TRUE, if_true), (failed, Bound::FALSE, if_false)]
                {
                    self.current = block;
                    self.require(subject, Range::of(bound));
                    self.edge_to(target);
                }
            }
            _ => self.operand(condition, if_true, if_false),
        }
    }

    /// Branches on a condition, and records the side taken unless its own operands do.
    fn operand(&mut self, condition: &'tree Expr, if_true: BlockId, if_false: BlockId) {
        if is_compound(condition) {
            return self.branch(condition, if_true, if_false);
        }
        let [held, failed] = self.new_blocks();
        self.branch(condition, held, failed);
        for (block, side, target) in
            [(held, Branch::True, if_true), (failed, Branch::False, if_false)]
        {
            self.current = block;
            self.record(condition.site, side);
            self.edge_to(target);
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
                    ExprKind::And(..) => self.operand(left, undecided, if_false),
                    _ => self.operand(left, if_true, undecided),
                }
                self.current = undecided;
                self.operand(right, if_true, if_false);
            }
            ExprKind::Comma(left, right) => {
                self.evaluate(left, Usage::Discarded);
                self.branch(right, if_true, if_false);
            }
            ExprKind::Conditional(test, then, otherwise) if is_compound(condition) => {
                let arms: [_; 2] = self.new_blocks();
                self.decide(test, arms[0], arms[1]);
                for (block, arm) in arms.into_iter().zip([then, otherwise]) {
                    self.current = block;
                    self.operand(arm, if_true, if_false);
                }
            }
            _ => match bound_of(condition) {
                Some((operand, Bound::FALSE)) => self.branch(operand, if_false, if_true),
                Some((operand, Bound::Is(1))) if matches!(operand.ty.kind, TypeKind::Bool) => {
                    self.branch(operand, if_true, if_false);
                }
                found => {
                    let (operand, bound) = found.unwrap_or((condition, Bound::TRUE));
                    self.evaluate(operand, Usage::Tested);
                    self.test(operand, bound, if_true, if_false);
                }
            },
        }
    }

    /// Branches on a value that has been evaluated.
    fn test(&mut self, operand: &'tree Expr, bound: Bound, if_true: BlockId, if_false: BlockId) {
        let (subject, from) = (self.subject_of_test(operand), self.current);
        // A negative limit shows a value that was converted, or promoted, to a signed type.
        let is_unsigned = operand.ty.is_unsigned
            && operand.without_casts().ty.is_unsigned
            && !matches!(bound, Bound::Below(..0) | Bound::AtLeast(..0));
        for (bound, target) in [(bound, if_true), (bound.opposite(), if_false)] {
            self.fork_from(from);
            // A result that is not the error code that was looked for counts as zero.
            self.outcome(operand, !bound.admits(0));
            self.act(Action::Bounded(operand, bound));
            self.require(subject, Range::ordered(bound, is_unsigned));
            if matches!(bound, Bound::TRUE | Bound::FALSE) {
                let opposite = self.subjects.opposite_of(operand);
                self.require(opposite, Range::of(bound.opposite()));
            }
            self.relate(operand, !bound.admits(0));
            self.edge_to(target);
        }
    }

    /// Notes what a comparison of two values shows of each.
    fn relate(&mut self, tested: &Expr, holds: bool) {
        let ExprKind::Compare(comparison, left, right) = &tested.kind else { return };
        let Some((first, second)) = self.subjects.of(left).zip(self.subjects.of(right)) else {
            return;
        };
        let wins = |one: &Type, other: &Type| one.is_unsigned && one.size >= other.size;
        let is_unsigned = wins(&left.ty, &right.ty) || wins(&right.ty, &left.ty);
        let less = Relation::Less { or_equal: !holds, is_unsigned };
        self.fact(match (comparison, holds) {
            (Comparison::Equal, true) => Fact::Relate(first, Relation::Equal, second),
            (Comparison::Equal, false) => Fact::Relate(first, Relation::Unequal, second),
            (Comparison::Less, true) => Fact::Relate(first, less, second),
            (Comparison::Less, false) => Fact::Relate(second, less, first),
        });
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

    pub(super) fn require(&mut self, subject: Option<Subject>, range: Range) {
        if let Some(subject) = subject {
            self.fact(Fact::Require(subject, range));
        }
    }
}

/// Whether it is made of other conditions, or is a constant.
fn is_compound(condition: &Expr) -> bool {
    match &condition.without_casts().kind {
        ExprKind::Not(operand) | ExprKind::Comma(_, operand) => is_compound(operand),
        // GNU's `a ?: b` has nothing in the middle.
        ExprKind::Conditional(_, then, _) => !matches!(then.kind, ExprKind::Other(_)),
        kind => matches!(kind, ExprKind::And(..) | ExprKind::Or(..) | ExprKind::Constant(_)),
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
