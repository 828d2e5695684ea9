use coretrace_findings::{RuleInfo, Severity};

use crate::memory::Context;
use crate::memory::resources::Violation;
use crate::rules::{Check, Finding, Rule};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "ResourceLifetime.MissingDestructorRelease",
        severity: Severity::Warning,
        cwe: Some(772),
        summary: "A destructor keeps a member that a constructor acquires",
        explanation: "\
The constructor stores a new resource in a member, and the destructor neither releases it nor hands
it on. So each object leaks.

    Log() : file(fopen(\"log\", \"a\")) {}     // reported
    ~Log() {}

Release it in the destructor, or give the member a type that does, such as `std::unique_ptr`.

In C, a function that returns a new object counts as its constructor, and one in the same file that
frees such an object as its destructor.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    super::misuse::findings(context, function, &[Violation::KeptMember])
}
