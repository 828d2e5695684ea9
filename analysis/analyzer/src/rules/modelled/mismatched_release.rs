use coretrace_findings::{RuleInfo, Severity};

use crate::memory::Context;
use crate::memory::resources::Violation;
use crate::rules::{Check, Finding, Rule};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "ResourceLifetime.MismatchedRelease",
        severity: Severity::Error,
        cwe: Some(762),
        summary: "A resource is released by a function of another family",
        explanation: "\
Each way to acquire has its own way to release: `malloc` has `free`, `new[]` has `delete[]`, `fopen`
has `fclose` and `popen` has `pclose`. Any other leaks, or corrupts the heap.

    char *line = new char[80];
    delete line;                       // reported

Use the matching release.

The families are those of the shipped model, and carry through your wrappers. The kinds in a model
of your own are only labels.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    super::misuse::findings(
        context,
        function,
        &[Violation::Mismatch, Violation::DestructorMismatch],
    )
}
