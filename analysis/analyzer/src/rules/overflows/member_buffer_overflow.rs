use coretrace_findings::{RuleInfo, Severity};

use crate::memory::bounds::Region;
use crate::rules::{Check, Rule};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "MemberBufferOverflow",
        severity: Severity::Warning,
        cwe: Some(787),
        summary: "An access leaves an array inside an object",
        explanation: "\
An access leaves an array that is reached through a pointer or a reference, so that it may lie
anywhere. Most often it overwrites the next member.

    struct user { char name[16]; int is_admin; };
    strncpy(user->name, text, 32);     // reported

Not reported: an array of one element, or a last member of up to 14 bytes, since either may stand
for a flexible array.

Indexes and sizes are known as for `StackBufferOverflow`. A read has CWE-125. A negative index has
CWE-124, or CWE-127 for a read.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(|context, function| {
        super::findings(context, function, |it| it.buffer.region == Region::Member)
    }),
};
