//! Statements.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Expr, Field, Site, Usage, Variable, shared};

#[derive(Serialize, Deserialize)]
pub enum Stmt {
    /// The variables that it declares end with it.
    Scope(Vec<Stmt>),
    Sequence(Vec<Stmt>),
    Expression(Expr),
    Declare(#[serde(with = "shared")] Rc<Variable>, Option<Expr>),
    /// A constructor's initializer for a member or, without a field, for a base.
    Initialize(#[serde(with = "shared")] Option<Rc<Field>>, Expr),
    If {
        condition: Expr,
        then: Box<Stmt>,
        otherwise: Box<Stmt>,
    },
    /// `while` and `for`. `prologue` declares a condition's variable anew each round.
    Loop {
        prologue: Box<Stmt>,
        condition: Option<Expr>,
        body: Box<Stmt>,
        step: Option<Expr>,
    },
    DoWhile {
        body: Box<Stmt>,
        condition: Expr,
    },
    /// `element` declares the loop's variables.
    ForEach {
        range: Expr,
        usage: Usage,
        element: Box<Stmt>,
        body: Box<Stmt>,
    },
    Switch {
        value: Expr,
        body: Box<Stmt>,
    },
    /// A `case` label. It has no value if it is a range, or if a template argument decides it.
    Case(Option<i64>),
    Default,
    Label(String),
    /// A `goto`, which has no label if it is computed.
    Goto(Site, Option<String>),
    Break(Site),
    Continue(Site),
    Return(Site, Option<(Expr, Usage)>),
    Try {
        body: Box<Stmt>,
        handlers: Vec<Stmt>,
        catches_all: bool,
    },
}

impl Stmt {
    pub const NOTHING: Stmt = Stmt::Sequence(Vec::new());

    /// Whether its last statement is a jump, a `return` or a `throw`.
    pub fn ends_by_leaving(&self) -> bool {
        match self {
            Stmt::Scope(list) | Stmt::Sequence(list) => {
                list.last().is_some_and(Stmt::ends_by_leaving)
            }
            Stmt::If { then, otherwise, .. } => {
                then.ends_by_leaving() && otherwise.ends_by_leaving()
            }
            // Macros wrap their statements in one.
            Stmt::DoWhile { body, .. } => body.ends_by_leaving(),
            Stmt::Expression(it) => matches!(it.kind, super::ExprKind::Throw(..)),
            Stmt::Goto(..) | Stmt::Break(_) | Stmt::Continue(_) | Stmt::Return(..) => true,
            _ => false,
        }
    }

    /// Visits this statement and those inside it, but not those inside expressions.
    pub fn each_statement<'tree>(&'tree self, visit: &mut impl FnMut(&'tree Stmt)) {
        visit(self);
        self.inner().into_iter().for_each(|it| it.each_statement(visit));
    }

    /// The statements directly inside it.
    pub fn inner(&self) -> Vec<&Stmt> {
        match self {
            Stmt::Scope(list) | Stmt::Sequence(list) => list.iter().collect(),
            Stmt::If { then, otherwise, .. } => vec![then, otherwise],
            Stmt::Loop { prologue: first, body, .. }
            | Stmt::ForEach { element: first, body, .. } => {
                vec![first, body]
            }
            Stmt::DoWhile { body, .. } | Stmt::Switch { body, .. } => vec![body],
            Stmt::Try { body, handlers, .. } => [&**body].into_iter().chain(handlers).collect(),
            _ => Vec::new(),
        }
    }

    /// The outermost expressions of this statement alone.
    pub fn expressions(&self) -> Vec<(&Expr, Usage)> {
        match self {
            Stmt::Expression(expression) => vec![(expression, Usage::Discarded)],
            Stmt::Declare(variable, Some(value)) => {
                vec![(value, Usage::initializing(&variable.ty, value))]
            }
            Stmt::Initialize(Some(field), value) => {
                vec![(value, Usage::initializing(&field.ty, value))]
            }
            Stmt::Initialize(None, value) => vec![(value, Usage::unknown(value))],
            Stmt::If { condition, .. } | Stmt::DoWhile { condition, .. } => {
                vec![(condition, Usage::Tested)]
            }
            Stmt::Loop { condition, step, .. } => {
                let tested = condition.iter().map(|condition| (condition, Usage::Tested));
                tested.chain(step.iter().map(|step| (step, Usage::Discarded))).collect()
            }
            Stmt::Switch { value, .. } => vec![(value, Usage::Tested)],
            Stmt::ForEach { range: value, usage, .. } | Stmt::Return(_, Some((value, usage))) => {
                vec![(value, *usage)]
            }
            _ => Vec::new(),
        }
    }

    /// Visits every expression at any depth, outside the bodies of lambdas.
    pub fn each_expression<'tree>(&'tree self, visit: &mut dyn FnMut(&'tree Expr, Usage)) {
        self.each_statement(&mut |statement| {
            for (expression, usage) in statement.expressions() {
                expression.each_part(usage, visit);
            }
        });
    }

    /// Visits every expression at any depth, also inside lambdas.
    pub fn each_expression_with_lambdas<'tree>(
        &'tree self,
        visit: &mut dyn FnMut(&'tree Expr, Usage),
    ) {
        self.each_expression(&mut |expression, usage| {
            visit(expression, usage);
            if let super::ExprKind::Lambda(lambda) = &expression.kind {
                lambda.function.body.each_expression_with_lambdas(visit);
            }
        });
    }
}
