//! Where each expression stands in its function, which the graph does not say.

use std::ptr;

use rustc_hash::FxHashMap;

use crate::tree::{Comparison, Expr, ExprKind, Function, Stmt, Usage};

#[derive(Clone, Copy, Default)]
pub struct Setting<'tree> {
    pub parent: Option<&'tree Expr>,
    pub is_tested: bool,
    /// A round of the innermost loop can pass it by or, outside loops, a branch can.
    pub is_conditional: bool,
    pub is_in_loop: bool,
    /// Something other than its condition can end the innermost loop.
    pub can_stop: bool,
    pub is_in_loop_condition: bool,
    /// The innermost loop ends once the values that are compared here are equal.
    pub stops_at_equality: bool,
    /// The outcome of this condition that surely ends the innermost loop.
    leaves_on: Option<bool>,
    /// A `break` here belongs to a loop.
    breaks_loop: bool,
    /// It is one of several ways in which a condition can hold.
    pub is_alternative: bool,
    pub is_switched_on: bool,
}

#[derive(Default)]
pub struct Survey<'tree>(FxHashMap<*const Expr, Setting<'tree>>);

impl<'tree> Survey<'tree> {
    pub fn of(function: &'tree Function) -> Survey<'tree> {
        let mut survey = Survey::default();
        survey.statement(&function.body, &mut Setting::default());
        survey
    }

    pub fn setting(&self, expression: &Expr) -> Setting<'tree> {
        self.0.get(&ptr::from_ref(expression)).copied().unwrap_or_default()
    }

    /// Returns whether the statement can jump.
    fn statement(&mut self, statement: &'tree Stmt, setting: &mut Setting<'tree>) -> bool {
        let branch = Setting { is_conditional: true, ..*setting };
        let can_stop = is_loop(statement) && has_exit(statement);
        let mut round = Setting {
            is_conditional: false,
            is_in_loop: true,
            can_stop,
            breaks_loop: true,
            ..*setting
        };
        let mut own = *setting;
        let inner = match statement {
            Stmt::Scope(list) | Stmt::Sequence(list) => {
                return list.iter().fold(false, |jumps, it| self.statement(it, setting) | jumps);
            }
            Stmt::If { then, otherwise, .. } => {
                let leaving = [(then, true), (otherwise, false)]
                    .into_iter()
                    .find(|arm| surely_leaves(arm.0, setting));
                own.leaves_on = leaving.map(|arm| arm.1);
                vec![(&**then, branch), (otherwise, branch)]
            }
            Stmt::Loop { prologue, condition, body, .. } => {
                own = Setting { is_in_loop_condition: true, leaves_on: Some(false), ..round };
                round.is_conditional =
                    condition.as_ref().is_some_and(|it| matches!(it.kind, ExprKind::And(..)));
                vec![(&**prologue, round), (body, round)]
            }
            // Macros wrap their statements in one that runs once.
            Stmt::DoWhile { body, condition } if matches!(condition.kind, ExprKind::Comma(..)) => {
                vec![(&**body, Setting { breaks_loop: false, ..*setting })]
            }
            Stmt::DoWhile { body, .. } => {
                own = Setting { is_in_loop_condition: true, leaves_on: Some(false), ..round };
                vec![(&**body, round)]
            }
            Stmt::ForEach { body, .. } => vec![(&**body, round)],
            Stmt::Switch { body, .. } => {
                own.is_switched_on = true;
                vec![(&**body, Setting { breaks_loop: false, ..branch })]
            }
            Stmt::Try { body, handlers, .. } => {
                handlers.iter().map(|it| (it, branch)).chain([(&**body, *setting)]).collect()
            }
            _ => Vec::new(),
        };
        for (expression, usage) in statement.expressions() {
            self.expression(expression, usage, own);
        }
        let mut jumps = matches!(
            statement,
            Stmt::Goto(..) | Stmt::Break(_) | Stmt::Continue(_) | Stmt::Return(..)
        );
        for (inner, mut setting) in inner {
            jumps |= self.statement(inner, &mut setting);
        }
        setting.is_conditional |= jumps && setting.is_in_loop;
        jumps
    }

    fn expression(&mut self, expression: &'tree Expr, usage: Usage, setting: Setting<'tree>) {
        // A number that is tested alone fails where it equals zero, and so stands for an inequality.
        let is_equality = matches!(expression.kind, ExprKind::Compare(Comparison::Equal, ..));
        let stops_at_equality = setting.leaves_on == Some(is_equality);
        let is_tested = usage == Usage::Tested;
        self.0.insert(expression, Setting { is_tested, stops_at_equality, ..setting });
        let leaves_on = setting.leaves_on.and_then(|outcome| match expression.kind {
            ExprKind::Cast(_) => Some(outcome),
            ExprKind::Not(_) | ExprKind::Compare(Comparison::Equal, ..) => Some(!outcome),
            ExprKind::And(..) => (!outcome).then_some(false),
            ExprKind::Or(..) => outcome.then_some(true),
            _ => None,
        });
        let mut inner = Setting { is_switched_on: false, leaves_on, ..setting };
        if let ExprKind::Block(statements, _) = &expression.kind {
            statements.iter().for_each(|statement| _ = self.statement(statement, &mut inner));
        }
        inner.parent = Some(expression);
        inner.is_alternative |=
            matches!(expression.kind, ExprKind::Or(..) | ExprKind::Conditional(..));
        for (operand, usage) in expression.operands(usage) {
            self.expression(operand, usage, inner);
            inner.is_conditional |= matches!(
                expression.kind,
                ExprKind::And(..) | ExprKind::Or(..) | ExprKind::Conditional(..)
            );
        }
    }
}

fn is_loop(statement: &Stmt) -> bool {
    matches!(statement, Stmt::Loop { .. } | Stmt::DoWhile { .. } | Stmt::ForEach { .. })
}

fn has_exit(statement: &Stmt) -> bool {
    let mut found = false;
    statement.each_statement(&mut |inner| {
        found |= matches!(inner, Stmt::Goto(..) | Stmt::Break(_) | Stmt::Return(..))
    });
    found
}

/// A failed assertion does not count, since it is not meant to happen, and a `goto` may stay in the loop.
fn surely_leaves(statement: &Stmt, setting: &Setting) -> bool {
    match statement {
        Stmt::Scope(list) | Stmt::Sequence(list) => {
            list.last().is_some_and(|last| surely_leaves(last, setting))
        }
        Stmt::Break(_) => setting.breaks_loop,
        Stmt::Return(..) => true,
        _ => false,
    }
}
