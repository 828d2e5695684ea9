//! Stack that is taken while a function runs.

use coretrace_findings::{Diagnostic, RuleInfo, Severity};

use super::finding;
use crate::facts::AllocationKind;
use crate::program::Whole;

pub static VARIABLE_LENGTH_ARRAY: RuleInfo = RuleInfo {
    id: "VLAUsage",
    severity: Severity::Warning,
    cwe: Some(770),
    summary: "An array on the stack has a length that is known only at run time",
    explanation: "\
Nothing checks that a variable-length array fits, and a large one can reach past the guard page
into other memory. It also leaves the function, and all its callers, without a worst case.

    void copy(size_t n) { char buffer[n]; }

Give the array a fixed length and check `n` against it, or allocate it on the heap.",
};

pub static ALLOCA: RuleInfo = RuleInfo {
    id: "AllocaUsageWarning",
    severity: Severity::Warning,
    cwe: Some(770),
    summary: "A function takes stack with alloca",
    explanation: "\
`alloca` cannot report that the stack is full. Its memory stays until the function returns, so in
a loop it adds up.

    char *buffer = alloca(n);

Use an array of a fixed length, or the heap.",
};

pub static ALLOCA_TOO_LARGE: RuleInfo = RuleInfo {
    id: "AllocaTooLarge",
    severity: Severity::Error,
    cwe: Some(770),
    summary: "One call of alloca asks for more than the stack limit",
    explanation: "\
The size is a constant above `--stack-limit`, so the memory lies outside the stack.

    char *buffer = alloca(16 << 20);

Allocate it on the heap. If the program does run with a larger stack, raise `--stack-limit`.",
};

pub fn check(whole: &Whole) -> Vec<Diagnostic> {
    let limit = whole.request.limit;
    let mut found = Vec::new();
    for function in &whole.written.functions {
        let symbol = &function.symbol.name;
        let allocations = function.body.allocations.iter();
        for allocation in allocations.filter(|it| whole.request.wants(symbol, &it.location)) {
            let (rule, predicate) = match allocation.kind {
                AllocationKind::VariableLengthArray => {
                    (&VARIABLE_LENGTH_ARRAY, "puts a variable-length array on the stack".into())
                }
                AllocationKind::Alloca(Some(bytes)) if bytes > limit => (
                    &ALLOCA_TOO_LARGE,
                    format!(
                        "takes {bytes} bytes with alloca, more than the stack limit of {limit}"
                    ),
                ),
                AllocationKind::Alloca(_) => (&ALLOCA, "takes stack with alloca".into()),
            };
            found.push(finding(rule, &allocation.location, symbol, &predicate));
        }
    }
    found
}
