//! What the rules about `alloca` and variable-length arrays share.

use coretrace_findings::Diagnostic;

use super::Rule;
use crate::context::Context;
use crate::facts::AllocationKind;

/// Reports each allocation for which `describe` gives the words that follow the function's name.
pub(super) fn report(
    rule: &Rule,
    context: &Context,
    describe: impl Fn(AllocationKind) -> Option<String>,
) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for function in &context.written.functions {
        let symbol = &function.symbol.name;
        for allocation in &function.body.allocations {
            if let Some(predicate) = describe(allocation.kind)
                && context.request.wants(symbol, &allocation.location)
            {
                found.push(rule.diagnostic(&allocation.location, symbol, &predicate));
            }
        }
    }
    found
}
