use coretrace_findings::{RuleInfo, Severity};

use crate::memory::Context;
use crate::memory::resources::Violation;
use crate::rules::{Check, Finding, Rule};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "ResourceLifetime.MissingRelease",
        severity: Severity::Warning,
        cwe: Some(772),
        summary: "A path loses a resource without releasing it",
        explanation: "\
On some path, the function returns or overwrites the only variable that has this resource.

    FILE *file = fopen(path, \"r\");     // reported
    if (!file) return -1;
    if (!read_header(file)) return -1;
    fclose(file);

Release it on every path. The resource model says which functions acquire and release.

Not reported: a path on which the acquisition failed, and a handle that is returned, stored, copied
or passed to a function that may keep it. A function is known not to if the escape model lists it,
or if its body is in the same unit.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    super::misuses(
        context,
        function,
        Violation::Leak,
        "is acquired here, but not released on every path",
        "it is lost here",
    )
}
