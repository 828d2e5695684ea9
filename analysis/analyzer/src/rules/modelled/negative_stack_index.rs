use coretrace_findings::{RuleInfo, Severity};

use crate::memory::Context;
use crate::memory::bounds::{self, Extent};
use crate::rules::{Check, Finding, Rule};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "NegativeStackIndex",
        severity: Severity::Warning,
        cwe: Some(124),
        summary: "An index into a local array is negative",
        explanation: "\
The access lands before the array whenever it runs.

    int sums[8];
    for (int i = 0; i < 8; i++) sums[i] = sums[i - 1] + 1;    // reported

Indexes are known as for `StackBufferOverflow`. A read has CWE-127.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let findings = bounds::find(context, function).into_iter().filter_map(|overrun| {
        let Extent::Index { index: index @ ..0, .. } = overrun.extent else { return None };
        let message = format!("index {index} is before the start of '{}'", overrun.buffer);
        Some(super::overrun(context, function, &overrun, message, 127))
    });
    findings.collect()
}
