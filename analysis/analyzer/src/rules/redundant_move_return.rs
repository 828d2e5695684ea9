use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::memory::Context;
use crate::tree::{ExprKind, Function, Origin, Stmt, Storage};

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

Write `return text;`.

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
            findings.push(Finding::new(
                unit.location(moved.site),
                &function.symbol().name,
                message,
            ));
        }
    });
    findings
}
