use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::memory::Context;
use crate::memory::values::writes::{self, UnsetRead};
use crate::tree::{Expr, Function};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "UninitializedLocalRead",
        severity: Severity::Warning,
        cwe: Some(457),
        summary: "A local, or a member of one, is read on a path that has not set it",
        explanation: "\
The function reads a local that some path leaves without a value, or hands it to a function that
reads it first.

    char *text;
    if (!(file = fopen(path, \"r\"))) goto out;
    text = read_all(file);
    out: free(text);                               // reported

A call that sets its argument only when it succeeds, such as `sscanf`, `stat` or a function of the
project, leaves it unset where its result is ignored or shows a failure.

Give the local a value where it is declared, or on the path that lacks one.

Not reported: a read under another condition, which may imply that the local is set; a local that is
unset only if a loop has no rounds; one element of an array whose others are set; and a local whose
address has gone out of sight.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let finding = |UnsetRead { name, site, declared_at, reader, failed, is_sure, trace }| {
        let is = if is_sure { "is" } else { "can be" };
        let by = reader.map(|call| format!(" by '{}'", call.name)).unwrap_or_default();
        let mut message = format!("'{name}' {is} read{by} before it is set");
        if let Some(call) = failed.and_then(Expr::call) {
            message += &format!(", if '{}' fails", call.name);
        }
        let place = |site| context.unit.location(site);
        Finding::new(place(site), &function.symbol().name, message)
            .with_note(place(declared_at), "it is declared here")
            .with_trace(&trace)
    };
    writes::find(context, function).into_iter().map(finding).collect()
}
