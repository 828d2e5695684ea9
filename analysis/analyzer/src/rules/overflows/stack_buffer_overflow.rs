use coretrace_findings::{RuleInfo, Severity};

use crate::memory::bounds::Region;
use crate::rules::{Check, Rule};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "StackBufferOverflow",
        severity: Severity::Warning,
        cwe: Some(121),
        summary: "An index or a write goes past the end of a local array",
        explanation: "\
An access goes beyond a local, directly, through a pointer or in a callee.

    int counts[8];
    for (int i = 0; i <= 8; i++) counts[i] = 0;    // reported
    char line[80];
    ssize_t n = read(fd, line, sizeof line);
    if (n >= 0) line[n] = 0;                       // reported: n can be 80
    strcpy(line, getenv(\"HOME\"));                  // reported

The code must show that the index or the size is reached: it is computed from constants, a loop or
a test lets it through, or a function is known to return it. A value that nothing limits is not
reported, except for the length of a string that nothing measures and that comes from the command
line, from the environment, or through `strcpy` from a caller in another file.

The buffer model says which library functions write. What your own functions read and write is
inferred from their bodies. A read has CWE-125.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(|context, function| {
        super::findings(context, function, |it| {
            it.buffer.region == Region::Stack && !it.is_before_start()
        })
    }),
};
