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
On some path, the function returns, overwrites the only variable that has this resource, or frees
the only object that has it.

    FILE *file = fopen(path, \"r\");     // reported
    if (!file) return -1;
    if (!read_header(file)) return -1;
    fclose(file);

Release it on every path. What your own functions acquire, release and keep is read from their
bodies, in any file of the run. The resource model says so for libraries.

Not reported: a path on which the acquisition failed, and a handle that is returned, stored in
memory that outlives the call, or passed to a function that may keep it.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    super::misuse::findings(context, function, &[Violation::Leak, Violation::FailedRegrowth])
}
