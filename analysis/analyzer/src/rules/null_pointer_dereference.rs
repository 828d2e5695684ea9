use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::memory::Context;
use crate::memory::values::nulls::{self, Dereference, Reason, Use};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "NullPointerDereference",
        severity: Severity::Error,
        cwe: Some(476),
        summary: "A pointer is used where it is null, or can be",
        explanation: "\
A raw or smart pointer is dereferenced, or passed to a function that always dereferences it, after it
was set to null or found to be null.

    if (!user) log(\"no user %d\", user->id);          // an error

It is an error if the pointer is null on every path to the use. It is a warning if
  - some branch leaves the pointer null, and nothing after that branch can avoid the use;
  - the pointer is used just before the test that is meant to guard it;
  - it is the untested result of a call that can give null, such as `fopen`, `getenv`, `malloc`,
    `strchr`, `dynamic_cast`, `weak_ptr::lock` or a function of the project.

    FILE *file = fopen(path, \"r\");
    fgets(line, sizeof line, file);                  // a warning

Test the pointer before the use. If it cannot be null, assert that: an assertion counts even where
NDEBUG removes it.

Not reported: a use under another condition, which may imply that the pointer is set, and the result
of a lookup or an allocation that the file's other callers do not test either.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let finding = |Dereference { name, site, how, reason, reason_site, is_sure, trace }| {
        let used = match how {
            Use::Passed(call) | Use::PassedWithCount(call) => format!("passed to '{}'", call.name),
            Use::Offset => "used in arithmetic".into(),
            Use::Dereferenced | Use::PartPassed | Use::Returned => "dereferenced".into(),
        };
        let null = if is_sure { "is null" } else { "can be null" };
        let (message, note) = match &reason {
            Reason::Assigned => {
                (format!("'{name}' {null} when it is {used}"), "it becomes null here")
            }
            Reason::Tested => {
                (format!("'{name}' {null} when it is {used}"), "this test finds it null")
            }
            Reason::TestedLater => {
                (format!("'{name}' is {used} before it is tested for null"), "it is tested here")
            }
            Reason::Result(source) if site == reason_site => {
                (format!("'{source}' can give null, and its result is {used} untested"), "")
            }
            Reason::Result(source) => (
                format!("'{name}' is {used} untested, but '{source}' can give null"),
                "the result comes from here",
            ),
        };
        let place = |site| context.unit.location(site);
        let mut finding =
            Finding::new(place(site), &function.symbol().name, message).with_trace(&trace);
        if site != reason_site {
            finding = finding.with_note(place(reason_site), note);
        }
        if is_sure { finding } else { finding.into_warning() }
    };
    nulls::find(context, function).into_iter().map(finding).collect()
}
