use coretrace_findings::{RuleInfo, Severity};

use crate::memory::bounds::Region;
use crate::rules::{Check, Rule};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "HeapBufferOverflow",
        severity: Severity::Warning,
        cwe: Some(122),
        summary: "An access leaves an allocated block or a container",
        explanation: "\
An access leaves a block that the function has allocated, or the elements of a standard container.

    char *copy = malloc(strlen(name));
    strcpy(copy, name);                                  // reported: no room for the terminator
    for (size_t i = 0; i <= v.size(); i++) sum += v[i];  // reported

A block is known if it comes from the C library, from `new T[n]`, or from a function of yours that
returns such a block.

Indexes and sizes are known as for `StackBufferOverflow`. A read has CWE-125. A negative index has
CWE-124, or CWE-127 for a read.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(|context, function| {
        super::findings(context, function, |it| it.buffer.region == Region::Heap)
    }),
};
