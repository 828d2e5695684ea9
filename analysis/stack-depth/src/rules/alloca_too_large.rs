use coretrace_findings::{Diagnostic, RuleInfo, Severity};

use super::{Clue, Rule, allocations};
use crate::context::Context;
use crate::facts::AllocationKind;

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "AllocaTooLarge",
        severity: Severity::Error,
        cwe: Some(770),
        summary: "One call of alloca asks for more than the stack limit",
        explanation: "\
The size is a constant above `--stack-limit`, so the memory lies outside the stack.

    char *buffer = alloca(16 << 20);

Allocate it on the heap. If the program does run with a larger stack, raise `--stack-limit`.",
    },
    clue: Clue::Allocation,
    check,
};

fn check(context: &Context) -> Vec<Diagnostic> {
    allocations::report(&RULE, context, |kind| {
        let AllocationKind::Alloca(Some(bytes)) = kind else { return None };
        let limit = context.request.limit;
        (bytes > limit).then(|| {
            format!("takes {bytes} bytes with alloca, more than the stack limit of {limit}")
        })
    })
}
