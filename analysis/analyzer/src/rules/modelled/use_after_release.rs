use coretrace_findings::{RuleInfo, Severity};

use crate::memory::Context;
use crate::memory::resources::Violation;
use crate::rules::{Check, Finding, Rule};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "ResourceLifetime.UseAfterRelease",
        severity: Severity::Error,
        cwe: Some(416),
        summary: "A resource is used after its release",
        explanation: "\
On some path, the handle is dereferenced, returned or passed on after it was released.

    for (node = head; node; node = node->next)     // reported
        free(node);

Take what you need before the release.

Variables and members are followed, within one function. Not reported: comparing the handle, and
printing its value.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    super::misuses(
        context,
        function,
        Violation::UseAfterRelease,
        "is used after its release",
        "it was released here",
    )
}
