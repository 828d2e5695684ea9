//! What the shape of a function shows without following its paths.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::search::key;
use crate::tree::{Expr, ExprKind, Function, Site, Stmt, SymbolId, Usage};

pub type ExprSet = FxHashSet<*const Expr>;

/// The jumps and returns that a function takes when a call has just failed. They are no guard for
/// what follows them, as the failure has nothing to do with the values that the function had.
pub struct Bails(BTreeSet<Site>);

impl Bails {
    pub fn of(function: &Function) -> Bails {
        let (mut sites, mut last_result) = (BTreeSet::new(), None);
        function.body.each_statement(&mut |statement| match statement {
            Stmt::Declare(variable, Some(value)) => {
                last_result = has_call(value).then(|| variable.id())
            }
            Stmt::Expression(value) => {
                last_result = match &value.kind {
                    ExprKind::Assign(target, value) if has_call(value) => target.spelling(),
                    _ => None,
                }
            }
            Stmt::If { condition, then, .. } => {
                let mut is_check = has_call(condition);
                if let Some(result) = last_result.take() {
                    condition.each_part(Usage::Read, &mut |part, _| {
                        is_check |= part.spelling() == Some(result)
                    });
                }
                match last_statement(then) {
                    Stmt::Return(site, _) | Stmt::Goto(site, _) if is_check => {
                        sites.insert(*site);
                    }
                    Stmt::Expression(Expr { kind: ExprKind::Throw(_), site, .. }) if is_check => {
                        sites.insert(*site);
                    }
                    _ => {}
                }
            }
            _ => {}
        });
        Bails(sites)
    }

    pub fn has(&self, site: Site) -> bool {
        self.0.contains(&site)
    }
}

fn has_call(value: &Expr) -> bool {
    let mut found = false;
    value.each_part(Usage::Read, &mut |part, _| {
        found |= part.call().is_some_and(|call| !call.is(|callee| callee.is_std))
    });
    found
}

pub fn last_statement(statement: &Stmt) -> &Stmt {
    match statement {
        Stmt::Scope(list) | Stmt::Sequence(list) => list.last().map_or(statement, last_statement),
        _ => statement,
    }
}

/// A second return from `setjmp` is a path that the graph lacks.
pub fn has_hidden_paths(function: &Function) -> bool {
    let mut found = function.has_undecided_branches;
    function.body.each_expression(&mut |expression, _| {
        found |= expression.call().is_some_and(|call| call.name.contains("setjmp"))
    });
    found
}

/// The variables that the function's lambdas name.
pub fn captured(function: &Function) -> FxHashSet<SymbolId> {
    let mut captured = FxHashSet::default();
    function.body.each_expression(&mut |expression, _| {
        if let ExprKind::Lambda(lambda) = &expression.kind {
            lambda.function.body.each_expression_with_lambdas(&mut |inner, _| {
                captured.extend(inner.variable().map(|variable| variable.id()))
            });
        }
    });
    captured
}

/// The [spelling](Expr::spelling) of the place in which each value is stored, casts aside.
pub fn holders(function: &Function) -> FxHashMap<*const Expr, u64> {
    let mut holders = FxHashMap::default();
    function.body.each_statement(&mut |statement| {
        if let Stmt::Declare(variable, Some(value)) = statement {
            holders.insert(key(value.without_casts()), variable.id());
        }
    });
    function.body.each_expression(&mut |expression, _| {
        if let ExprKind::Assign(target, value) = &expression.kind {
            holders.extend(target.spelling().map(|holder| (key(value.without_casts()), holder)));
        }
    });
    holders
}

/// The expressions that every call of the function evaluates. A way out ends them, unless it is
/// under a condition for which `is_ignored` holds.
pub fn unconditional(function: &Function, is_ignored: &dyn Fn(&Expr) -> bool) -> ExprSet {
    let mut found = ExprSet::default();
    add_statement(&function.body, is_ignored, &mut found);
    found
}

/// Returns whether what follows is unconditional too.
fn add_statement(
    statement: &Stmt,
    is_ignored: &dyn Fn(&Expr) -> bool,
    found: &mut ExprSet,
) -> bool {
    let first = match statement {
        Stmt::Scope(list) | Stmt::Sequence(list) => {
            return list.iter().all(|inner| add_statement(inner, is_ignored, found));
        }
        Stmt::DoWhile { body, .. } => return add_statement(body, is_ignored, found),
        Stmt::Break(_) | Stmt::Continue(_) => return false,
        Stmt::Loop { condition, .. } => condition.as_ref(),
        _ => statement.expressions().first().map(|&(first, _)| first),
    };
    first.into_iter().for_each(|first| add_expression(first, found));
    let mut goes_on = true;
    statement.each_statement(&mut |inner| {
        goes_on &= !matches!(inner, Stmt::Return(..) | Stmt::Goto(..))
    });
    statement.each_expression(&mut |inner, _| goes_on &= !matches!(inner.kind, ExprKind::Throw(_)));
    goes_on || matches!(statement, Stmt::If { condition, .. } if is_ignored(condition))
}

fn add_expression(expression: &Expr, found: &mut ExprSet) {
    found.insert(key(expression));
    match &expression.kind {
        ExprKind::And(first, _) | ExprKind::Or(first, _) | ExprKind::Conditional(first, ..) => {
            add_expression(first, found)
        }
        ExprKind::Block(..) => {}
        _ => {
            let operands = expression.operands(Usage::Read).into_iter();
            operands.for_each(|(operand, _)| add_expression(operand, found))
        }
    }
}

/// The member or element of which this is the address, maybe with an offset.
pub fn addressed(pointer: &Expr) -> Option<&Expr> {
    match &without_offset(pointer).kind {
        ExprKind::Address(object) => Some(object),
        _ => None,
    }
}

pub fn without_offset(pointer: &Expr) -> &Expr {
    match &pointer.without_casts().kind {
        ExprKind::Arithmetic(_, operands) if operands[0].ty.is_pointer() => {
            without_offset(&operands[0])
        }
        _ => pointer.without_casts(),
    }
}

/// The object that directly holds a member, or an element of an array.
pub fn container(part: &Expr) -> Option<&Expr> {
    match &part.kind {
        ExprKind::Member(object, _) => Some(object.without_casts()),
        ExprKind::Index(base, _) | ExprKind::Dereference(base) => addressed(base),
        _ => None,
    }
}

/// How a message names a place or a call. It leaves out indexes and arguments, which often change.
pub fn describe(place: &Expr) -> String {
    match &place.without_casts().kind {
        ExprKind::Variable(variable) => variable.symbol.name.to_string(),
        ExprKind::Member(object, field) => {
            let name = field.symbol.short_name();
            match &object.without_casts().kind {
                ExprKind::Dereference(pointer) if matches!(pointer.kind, ExprKind::This) => {
                    name.into()
                }
                ExprKind::Dereference(pointer)
                    if matches!(pointer.kind, ExprKind::Dereference(_)) =>
                {
                    format!("({})->{name}", describe(pointer))
                }
                ExprKind::Dereference(pointer) => format!("{}->{name}", describe(pointer)),
                _ => format!("{}.{name}", describe(object)),
            }
        }
        ExprKind::Dereference(pointer) => format!("*{}", describe(pointer)),
        ExprKind::Address(array) => describe(array),
        ExprKind::Index(base, _) => format!("{}[]", describe(base)),
        ExprKind::Call(call) => match call.object() {
            Some(object) if &*call.name == "operator->" => describe(object),
            _ => format!("{}()", call.name),
        },
        _ => "...".into(),
    }
}
