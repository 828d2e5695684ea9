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
On some path, the handle is dereferenced, returned or passed to a function that uses it, after it
was released.

    for (node = head; node; node = node->next)     // reported
        free(node);

Take what you need before the release.

Variables, members and their copies are followed, also into the functions that release them. A
finding that rests on a guess is a warning, and says what was assumed.

Not reported: comparing the handle, and printing its value.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    super::misuse::findings(context, function, &[Violation::UseAfterRelease])
}
