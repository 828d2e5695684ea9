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

Variables, members and their copies are followed, also into the functions that release them. A
finding that rests on a guess is a warning, and says what was assumed.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    super::misuse::findings(context, function, &[Violation::DoubleRelease])
}
