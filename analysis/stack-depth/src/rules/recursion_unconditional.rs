use coretrace_findings::{Diagnostic, RuleInfo, Severity};

use super::{Clue, Rule, cycles};
use crate::context::Context;

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "Recursion.Unconditional",
        severity: Severity::Error,
        cwe: Some(674),
        summary: "Every path through a function calls it again",
        explanation: "\
No path returns, throws or exits before the recursive call, so the function overflows the stack,
or loops forever if the optimizer makes the call a jump.

    int size() const { return size(); }

Add the case that ends the recursion, or call the function that was meant.",
    },
    clue: Clue::InevitableCycle,
    check,
};

fn check(context: &Context) -> Vec<Diagnostic> {
    let found = context.cycles.iter().filter(|cycle| cycle.is_endless);
    found
        .filter_map(|cycle| {
            cycles::report(&RULE, context, cycle, " on every path, and never returns")
        })
        .collect()
}
