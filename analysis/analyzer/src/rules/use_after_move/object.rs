//! What can be moved from: a variable, or what members and pointers lead to from one or from `this`.

use crate::tree::{Expr, ExprKind, Field, SymbolId, Type, Variable};

pub struct Object<'tree> {
    /// `None` for `this`.
    pub root: Option<&'tree Variable>,
    steps: Vec<Step<'tree>>,
    pub ty: &'tree Type,
}

#[derive(Clone, Copy)]
pub enum Step<'tree> {
    Member(&'tree Field),
    /// Through a pointer, or a smart pointer, iterator or optional of the standard library.
    Pointee,
}

impl Step<'_> {
    fn member(self) -> Option<SymbolId> {
        match self {
            Step::Member(field) => Some(field.symbol.id),
            Step::Pointee => None,
        }
    }
}

/// The expression that `expression` takes one step from.
pub fn last_step(expression: &Expr) -> Option<(&Expr, Step<'_>)> {
    fn object_of<'tree>(operator: &str, value: &'tree Expr) -> Option<&'tree Expr> {
        value.call().filter(|call| call.is_std(&[operator]) && call.arguments.is_empty())?.object()
    }
    let (from, step) = match &expression.kind {
        ExprKind::Member(object, field) => (&**object, Step::Member(field)),
        ExprKind::Dereference(pointer) => {
            (object_of("operator->", pointer).unwrap_or(pointer), Step::Pointee)
        }
        _ => (object_of("operator*", expression)?, Step::Pointee),
    };
    Some((from, step))
}

impl<'tree> Object<'tree> {
    pub fn of(expression: &'tree Expr) -> Option<Object<'tree>> {
        let ty = expression.ty.referent();
        match &expression.kind {
            ExprKind::Variable(variable) => {
                Some(Object { root: Some(variable), steps: Vec::new(), ty })
            }
            ExprKind::This => Some(Object { root: None, steps: Vec::new(), ty }),
            _ => {
                let (from, step) = last_step(expression)?;
                let mut object = Object::of(from.without_casts())?;
                object.steps.push(step);
                Some(Object { ty, ..object })
            }
        }
    }

    pub fn starts_at(&self, variable: &Variable) -> bool {
        self.root.is_some_and(|root| root.id() == variable.id())
    }

    /// Whether it lies inside a variable, where no call can reach it unseen.
    pub fn is_direct(&self) -> bool {
        self.steps.iter().all(|step| step.member().is_some())
    }

    /// Whether it is a variable or `*this`, and no part of one.
    pub fn is_whole(&self) -> bool {
        self.steps.len() == usize::from(self.root.is_none())
    }

    /// The member that it is, if it is one.
    pub fn member(&self) -> Option<&'tree Field> {
        match self.steps.last()? {
            Step::Member(field) => Some(field),
            Step::Pointee => None,
        }
    }

    pub fn passes(&self, field: &Field) -> bool {
        self.steps.iter().any(|step| step.member() == Some(field.symbol.id))
    }

    /// Whether `other` is reached by way of this, or is this.
    pub fn leads_to(&self, other: &Object) -> bool {
        self.root.map(Variable::id) == other.root.map(Variable::id)
            && self.steps.len() <= other.steps.len()
            && self.steps.iter().zip(&other.steps).all(|(a, b)| a.member() == b.member())
    }

    pub fn contains(&self, other: &Object) -> bool {
        self.leads_to(other)
            && other.steps[self.steps.len()..].iter().all(|step| step.member().is_some())
    }

    pub fn is(&self, other: &Object) -> bool {
        self.leads_to(other) && self.steps.len() == other.steps.len()
    }

    pub fn is_named_by(&self, expression: &Expr) -> bool {
        Object::of(expression).is_some_and(|other| other.is(self))
    }

    pub fn spelling(&self) -> String {
        let mut text = self.root.map_or("this".into(), |root| root.symbol.name.to_string());
        let mut rest = &self.steps[..];
        loop {
            (text, rest) = match rest {
                [Step::Pointee, Step::Member(field), rest @ ..] => {
                    (format!("{text}->{}", field.symbol.short_name()), rest)
                }
                [Step::Member(field), rest @ ..] => {
                    (format!("{text}.{}", field.symbol.short_name()), rest)
                }
                [Step::Pointee] => (format!("*{text}"), &[][..]),
                [Step::Pointee, rest @ ..] => (format!("(*{text})"), rest),
                [] => return text.replacen("this->", "", usize::from(self.root.is_none())),
            };
        }
    }
}
