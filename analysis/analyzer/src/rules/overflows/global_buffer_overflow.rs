use coretrace_findings::{RuleInfo, Severity};

use crate::memory::bounds::Region;
use crate::rules::{Check, Rule};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "GlobalBufferOverflow",
        severity: Severity::Warning,
        cwe: Some(787),
        summary: "An access leaves a static array or a string literal",
        explanation: "\
An access leaves a variable with static storage, or a string literal.

    static int totals[4];
    if (kind > 4) return;
    totals[kind]++;                    // reported: the guard lets 4 through

Indexes and sizes are known as for `StackBufferOverflow`. A read has CWE-125. A negative index has
CWE-124, or CWE-127 for a read.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(|context, function| {
        super::findings(context, function, |it| it.buffer.region == Region::Static)
    }),
};
