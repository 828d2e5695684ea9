use coretrace_findings::{RuleInfo, Severity};

use crate::memory::Context;
use crate::memory::bounds::{self, Extent};
use crate::rules::{Check, Finding, Rule};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "StackBufferOverflow",
        severity: Severity::Warning,
        cwe: Some(121),
        summary: "An index or a write goes past the end of a local array",
        explanation: "\
The access goes beyond the array whenever it runs.

    int counts[8];
    for (int i = 0; i <= 8; i++) counts[i] = 0;    // reported
    char name[4];
    strcpy(name, \"root\");                          // reported

An index or a size is known if it is a constant, a variable that has one value on every path, or
the counter of a `for` loop with constant bounds and no early exit; sums and products of those
count too. The buffer model says which functions write. A read has CWE-125.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let findings = bounds::find(context, function).into_iter().filter_map(|overrun| {
        let buffer = &overrun.buffer;
        let message = match &overrun.extent {
            Extent::Index { index: ..0, .. } => return None,
            Extent::Index { index, length } => {
                format!("index {index} is past the end of '{buffer}', which has {length} elements")
            }
            Extent::Call { function, bytes, room } => {
                let bytes = bytes.map_or("any number of".into(), |bytes| bytes.to_string());
                format!(
                    "'{function}' can write {bytes} bytes to '{buffer}', which has room for {room}"
                )
            }
        };
        Some(super::overrun(context, function, &overrun, message, 125))
    });
    findings.collect()
}
