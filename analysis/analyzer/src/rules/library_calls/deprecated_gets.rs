use coretrace_findings::{RuleInfo, Severity};

use crate::rules::{Check, Finding, Rule};
use crate::tree::Unit;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "UnsafeFunction.DeprecatedGets",
        severity: Severity::Warning,
        cwe: Some(242),
        summary: "A call of `gets`, which no buffer is large enough for",
        explanation: "\
`gets` is not told the size of its buffer, so a long line overruns it. C11 removed the function.

    gets(line);                        // reported

Write `fgets(line, sizeof line, stdin)`, and remove the newline that it keeps.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Unit(check),
};

/// Clang warns only where the headers still declare the function, so this looks for the calls.
fn check(unit: &Unit) -> Vec<Finding> {
    let mut findings = Vec::new();
    for function in &unit.functions {
        function.body.each_expression(&mut |expression, _| {
            if let Some(call) = expression.call()
                && call.is(|callee| callee.full_name == "gets")
                && matches!(&call.arguments[..], [(buffer, _)] if buffer.ty.is_pointer())
            {
                let message = "'gets' can overrun any buffer; use 'fgets'";
                findings.push(super::finding(unit, expression.site, message.into()));
            }
        });
    }
    findings
}
