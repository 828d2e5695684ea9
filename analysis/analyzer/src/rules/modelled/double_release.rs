use coretrace_findings::{RuleInfo, Severity};

use crate::memory::Context;
use crate::memory::resources::Violation;
use crate::rules::{Check, Finding, Rule};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "ResourceLifetime.DoubleRelease",
        severity: Severity::Error,
        cwe: Some(415),
        summary: "A resource is released twice",
        explanation: "\
On some path, the handle is released again with no new value in between. By then the memory or the
descriptor may belong to other code.

    if (failed) free(buffer);
    free(buffer);                      // reported

Release it once, or set the handle to null after the first release.

Variables and members are followed, within one function. The resource model says which functions
release.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    super::misuses(
        context,
        function,
        Violation::DoubleRelease,
        "is released twice",
        "it was first released here",
    )
}
