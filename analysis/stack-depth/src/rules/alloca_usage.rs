use coretrace_findings::{Diagnostic, RuleInfo, Severity};

use super::{Clue, Rule, allocations};
use crate::context::Context;
use crate::facts::AllocationKind;

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "AllocaUsageWarning",
        severity: Severity::Warning,
        cwe: Some(770),
        summary: "A function takes stack with alloca",
        explanation: "\
`alloca` cannot report that the stack is full. Its memory stays until the function returns, so in
a loop it adds up.

    char *buffer = alloca(n);

Use an array of a fixed length, or the heap.",
    },
    clue: Clue::Allocation,
    check,
};

fn check(context: &Context) -> Vec<Diagnostic> {
    allocations::report(&RULE, context, |kind| {
        let AllocationKind::Alloca(size) = kind else { return None };
        let may_fit = size.is_none_or(|bytes| bytes <= context.request.limit);
        may_fit.then(|| "takes stack with alloca".to_owned())
    })
}
