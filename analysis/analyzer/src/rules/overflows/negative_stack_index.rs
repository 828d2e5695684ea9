use coretrace_findings::{RuleInfo, Severity};

use crate::memory::bounds::Region;
use crate::rules::{Check, Rule};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "NegativeStackIndex",
        severity: Severity::Warning,
        cwe: Some(124),
        summary: "An index into a local array is negative",
        explanation: "\
The access lands before the array.

    int sums[8];
    for (int i = 0; i < 8; i++) sums[i] = sums[i - 1] + 1;    // reported
    char line[80];
    line[read(fd, line, 79)] = 0;                             // reported: it can be -1

Indexes are known as for `StackBufferOverflow`. A read has CWE-127.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(|context, function| {
        super::findings(context, function, |it| {
            it.buffer.region == Region::Stack && it.is_before_start()
        })
    }),
};
