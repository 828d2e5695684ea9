use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::memory::Context;
use crate::tree::{Expr, ExprKind, Function, Origin, Stmt, Storage, Usage, Variable};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "redundant-move-return",
        severity: Severity::Warning,
        cwe: None,
        summary: "`return std::move(local)` gains nothing, and prevents copy elision",
        explanation: "\
A returned local is moved anyway. Returned by name, it can be built in the caller's storage, with no
move at all; `std::move` rules that out.

    std::string greeting() {
        std::string text = make();
        return std::move(text);        // reported
    }

Write `return text;`. `--fix` does, unless the type depends on a template parameter, or the destructor
of another local might look at the variable.

Not reported where the move can matter: members, references, statics, captured variables, structured
bindings, and a variable whose type differs from the function's result.",
    },
    tool: crate::TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let unit = context.unit;
    let mut findings = Vec::new();
    // In an instantiation, the two types may be equal by chance.
    if function.origin == Origin::Instantiation || function.is_coroutine {
        return findings;
    }
    function.body.each_statement(&mut |statement| {
        if let Stmt::Return(_, Some((value, _))) = statement
            && let moved = value.without_copies()
            && let ExprKind::Move(operand) = &moved.kind
            && let Some(variable) = operand.variable()
            && function.declares(variable)
            && !unit.text.forwards.contains(&operand.site)
            && matches!(variable.storage, Storage::Automatic | Storage::Parameter)
            && variable.ty.identity == function.declaration.result.identity
            && !variable.ty.is_reference()
            && !variable.ty.is_volatile
            && !variable.is_from_foreign_macro
        {
            let name = &variable.symbol.name;
            let harm = match variable.storage {
                Storage::Automatic if !variable.ty.is_scalar() => "prevents copy elision",
                _ => "is redundant",
            };
            let message = format!("'std::move' {harm} here; write 'return {name};'");
            let rewrite = unit.text.rewrites.get(&moved.site);
            let fix = rewrite.filter(|_| is_moved_by_name(value, variable, function));
            let finding = Finding::new(unit.location(moved.site), &function.symbol().name, message);
            findings.push(finding.with_fix(fix.map(|rewrite| rewrite.fix.clone())));
        }
    });
    findings
}

/// Whether returning the variable by name means the same as `result` does, in every standard.
fn is_moved_by_name(result: &Expr, variable: &Variable, function: &Function) -> bool {
    // Without a move constructor, C++11 chooses again as if for an lvalue.
    let has_move = result.call().is_some_and(|constructor| {
        matches!(constructor.arguments.first(), Some((_, Usage::Consumed)))
    });
    let mut is_exception = false;
    function.body.each_statement(&mut |statement| {
        let Stmt::Try { handlers, .. } = statement else { return };
        for handler in handlers {
            handler.each_statement(&mut |inner| {
                is_exception |=
                    matches!(inner, Stmt::Declare(it, None) if it.id() == variable.id());
            });
        }
    });
    variable.ty.is_scalar()
        || has_move
            && !is_exception
            && (variable.storage == Storage::Parameter || !may_be_watched(variable, function))
}

/// Whether the destructor of another local could reach the variable. With the move elided, it would
/// find the result there.
fn may_be_watched(variable: &Variable, function: &Function) -> bool {
    let is_it = |other: &Variable| other.id() == variable.id();
    let (mut has_watcher, mut is_shared) = (false, false);
    function.body.each_statement(&mut |statement| {
        if let Stmt::Declare(other, value) = statement
            && !is_it(other)
        {
            let ty = other.ty.referent();
            has_watcher |= !ty.is_scalar() && !ty.is_std(&["basic_string"]);
            is_shared |= value.iter().flat_map(Expr::variables).any(is_it);
        }
    });
    function.body.each_expression(&mut |expression, usage| match &expression.kind {
        ExprKind::Lambda(lambda) => {
            (lambda.function.body).each_expression_with_lambdas(&mut |inner, _| {
                is_shared |= inner.variable().is_some_and(is_it)
            })
        }
        ExprKind::Address(object) => is_shared |= object.variables().into_iter().any(is_it),
        _ => is_shared |= usage == Usage::Escaped && expression.variable().is_some_and(is_it),
    });
    has_watcher && is_shared
}
