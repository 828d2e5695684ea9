//! Whether a `const` reference can stand in for a copy.
//!
//! The copy shields the function from changes to the argument, and takes the value of one that is
//! moved. So no caller may move, and either the function changes nothing outside itself, or each
//! caller passes what nothing else can reach.

use std::collections::BTreeSet;
use std::ptr;

use coretrace_findings::Fix;

use crate::tree::{
    Call, Expr, ExprKind, Function, Origin, Site, Stmt, Storage, Type, Unit, Usage, Variable,
};

pub fn fix(unit: &Unit, function: &Function, index: usize) -> Option<Fix> {
    let parameter = &function.parameters[index];
    let rewrite = unit.text.rewrites.get(&parameter.site)?;
    let mut understood = uses_as_constant(unit, function, parameter)?;
    let (mut is_safe, is_contained) = (true, changes_only_itself(function));
    for caller in &unit.functions {
        caller.body.each_expression(&mut |expression, _| {
            let calls = |call: &&Call| call.is(|it| it.symbol.id == function.symbol().id);
            let Some(call) = expression.call().filter(calls) else { return };
            understood.push(expression.site);
            // The library may make more instantiations than the tree has.
            is_safe &= caller.origin == Origin::Written
                && call.argument(index).is_some_and(|argument| {
                    is_temporary(argument.without_copies())
                        || !may_move(argument)
                            && (is_contained
                                || is_unshared(argument.without_copies(), caller, call))
                });
        });
    }
    let understood = BTreeSet::from_iter(understood);
    is_safe &= rewrite.mentions.iter().all(|site| understood.contains(site));
    is_safe.then(|| rewrite.fix.clone())
}

/// The parameter's uses, if each would compile and mean the same were it a `const` reference.
fn uses_as_constant(unit: &Unit, function: &Function, parameter: &Variable) -> Option<Vec<Site>> {
    let mentions = |value: &Expr| value.variables().iter().any(|it| it.id() == parameter.id());
    let is_mutable = |ty: &Type| ty.is_reference() && !ty.referent().is_const;
    let (mut sites, mut is_constant) = (Vec::new(), true);
    function.body.each_statement(&mut |statement| {
        if let Stmt::ForEach { range, element, .. } = statement
            && mentions(range)
        {
            is_constant &= range.ty.record().is_none_or(|class| class.is_std);
            element.each_statement(&mut |declaration| {
                is_constant &= !matches!(declaration, Stmt::Declare(it, _) if is_mutable(&it.ty));
            });
        }
    });
    function.body.each_expression(&mut |expression, _| match &expression.kind {
        ExprKind::Variable(_) if mentions(expression) => sites.push(expression.site),
        ExprKind::Address(object) | ExprKind::Move(object) => is_constant &= !mentions(object),
        ExprKind::Lambda(lambda) => {
            is_constant &= !lambda.captures.iter().any(|(value, _)| mentions(value))
        }
        // A forwarding reference counts as read if its function seems to log or to build.
        ExprKind::Call(call) => {
            let body = unit.body_of(call);
            for (index, _) in call.arguments.iter().enumerate().filter(|(_, (it, _))| mentions(it))
            {
                let bound = body.and_then(|body| body.parameters.get(index));
                is_constant &= !bound.is_some_and(|it| is_mutable(&it.ty))
                    && !call.name.starts_with("emplace");
            }
        }
        _ => {}
    });
    is_constant.then_some(sites)
}

fn is_temporary(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Call(call) => call.is(|callee| !callee.result.is_reference()),
        ExprKind::Cast(operand) => is_temporary(operand),
        _ => false,
    }
}

/// Whether the parameter is made other than by copying an lvalue.
fn may_move(argument: &Expr) -> bool {
    let copy = argument.call().filter(|call| call.is(|callee| callee.is_copy_or_move_constructor));
    !copy.is_some_and(|copy| matches!(copy.arguments.first(), Some((_, Usage::Read))))
}

/// Whether `value` is a variable of the caller that has no other name, and that nothing in `call`
/// changes.
fn is_unshared(value: &Expr, caller: &Function, call: &Call) -> bool {
    let Some(variable) = value.variable().filter(|it| is_own(it, caller)) else { return false };
    let is_it = |other: &Expr| other.variable().is_some_and(|it| it.id() == variable.id());
    // A statement such as `list.push_back(item);` keeps no way back into the object.
    let mut finished = Vec::new();
    caller.body.each_statement(&mut |statement| {
        if let Stmt::Expression(whole) = statement
            && let Some(method) = whole.call().filter(|call| call.is(|callee| callee.is_std))
        {
            finished.extend(method.object().map(ptr::from_ref));
        }
    });
    let mut is_unshared = !call.arguments.iter().any(|(other, _)| {
        !ptr::eq(other.without_copies(), value)
            && other.variables().iter().any(|it| it.id() == variable.id())
    });
    caller.body.each_expression(&mut |expression, usage| match &expression.kind {
        ExprKind::Lambda(lambda) => (lambda.function.body)
            .each_expression_with_lambdas(&mut |inner, _| is_unshared &= !is_it(inner)),
        _ if is_it(expression) && usage.can_change() => {
            is_unshared &= finished.contains(&ptr::from_ref(expression))
        }
        _ => {}
    });
    is_unshared
}

fn is_own(variable: &Variable, function: &Function) -> bool {
    function.declares(variable)
        && matches!(variable.storage, Storage::Automatic | Storage::Parameter)
        && !variable.ty.is_reference()
}

/// Whether it writes only to its own variables, and calls only what is known to do no more.
fn changes_only_itself(function: &Function) -> bool {
    let is_harmless = |ty: &Type| {
        ty.record().is_none_or(|class| class.is_std) && !ty.is_smart_pointer() && !ty.is_unknown()
    };
    let mut is_contained = true;
    function.body.each_expression(&mut |expression, usage| {
        let is_own_place = expression.place().is_some_and(|place| {
            is_own(place.variable, function) && !place.fields.iter().any(|it| it.ty.is_reference())
        });
        is_contained &= !usage.can_change() || is_own_place || is_temporary(expression);
        is_contained &= match &expression.kind {
            ExprKind::Call(call) => {
                let can_write = |ty: &Type| ty.is_pointer() && !ty.target().is_const;
                let is_operator = call.name.starts_with("operator");
                call.is(|it| it.is_std && (it.is_method || it.is_constructor || is_operator))
                    && !matches!(&*call.name, "operator()" | "wait" | "get")
                    && is_harmless(&expression.ty)
                    && call.arguments.iter().all(|(it, _)| {
                        it.string_literal().is_some()
                            || is_harmless(&it.ty) && !can_write(&it.ty) && it.function().is_none()
                    })
            }
            ExprKind::Delete(_) | ExprKind::Lambda(_) | ExprKind::List(_) | ExprKind::New(_) => {
                false
            }
            ExprKind::Other(parts) => parts.is_empty(),
            _ => true,
        };
    });
    is_contained
}
