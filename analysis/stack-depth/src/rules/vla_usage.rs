use coretrace_findings::{Diagnostic, RuleInfo, Severity};

use super::{Clue, Rule, allocations};
use crate::context::Context;
use crate::facts::AllocationKind;

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "VLAUsage",
        severity: Severity::Warning,
        cwe: Some(770),
        summary: "An array on the stack has a length that is known only at run time",
        explanation: "\
Nothing checks that a variable-length array fits, and a large one can reach past the guard page
into other memory. It also leaves the function, and all its callers, without a worst case.

    void copy(size_t n) { char buffer[n]; }

Give the array a fixed length and check `n` against it, or allocate it on the heap.",
    },
    clue: Clue::Allocation,
    check,
};

fn check(context: &Context) -> Vec<Diagnostic> {
    allocations::report(&RULE, context, |kind| {
        let is_array = kind == AllocationKind::VariableLengthArray;
        is_array.then(|| "puts a variable-length array on the stack".to_owned())
    })
}
