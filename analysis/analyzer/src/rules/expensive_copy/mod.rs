mod reference;

use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::memory::Context;
use crate::tree::{Copying, Function, Origin, Variable};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "expensive-copy",
        severity: Severity::Warning,
        cwe: None,
        summary: "A parameter is copied for every call, but only read",
        explanation: "\
A parameter taken by value is a copy, which for a string, a container or a class that has one means
an allocation. This one is never changed, moved from or returned.

    bool known(std::string name) {     // reported
        return table.count(name);
    }

Take a `const` reference. If the function keeps a copy, move the parameter into place instead.
`--fix` makes the reference in a function that is private to its source file, if no caller moves the
argument and nothing can change it during the call.

Not reported: types that are cheap to copy or cannot be copied, unused parameters, those whose type
depends on a template parameter, coroutines, and signatures that something else fixes: virtual
methods, specializations, and functions whose address the file takes.",
    },
    tool: crate::TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let unit = context.unit;
    let is_signature_fixed = function.declaration.is_virtual
        || function.origin == Origin::Instantiation
        || unit.address_taken.contains(&function.symbol().id);
    // A coroutine's references would dangle after it first suspends.
    if is_signature_fixed || function.is_coroutine {
        return Vec::new();
    }
    let wasteful = function.parameters.iter().enumerate().filter(|(_, parameter)| {
        parameter.ty.copying() == Copying::Costly
            && !parameter.is_from_foreign_macro
            && is_only_read(parameter, function)
    });
    let findings = wasteful.map(|(index, parameter)| {
        let name = &parameter.symbol.name;
        let message =
            format!("'{name}' is copied for every call, but only read; take a const reference");
        Finding::new(unit.location(parameter.site), &function.symbol().name, message)
            .with_fix(reference::fix(unit, function, index))
    });
    findings.collect()
}

fn is_only_read(parameter: &Variable, function: &Function) -> bool {
    let (mut is_used, mut can_change) = (false, false);
    function.body.each_expression_with_lambdas(&mut |expression, usage| {
        if expression.variable().is_some_and(|variable| variable.id() == parameter.id()) {
            is_used = true;
            can_change |= usage.can_change();
        }
    });
    is_used && !can_change
}
