use coretrace_findings::{Diagnostic, RuleInfo, Severity};

use super::{Clue, Rule, cycles};
use crate::context::Context;

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "Recursion.Detected",
        severity: Severity::Info,
        cwe: None,
        summary: "A function calls itself, so its stack use depends on its input",
        explanation: "\
Recursion is no bug, but it has no worst case that the code shows: the figures of the function and
of its callers are lower bounds. Functions that call each other get one note between them.

    int depth(struct node *n) { return n ? 1 + depth(n->next) : 0; }

If the input is not trusted, limit the depth, or use a loop.",
    },
    clue: Clue::Cycle,
    check,
};

fn check(context: &Context) -> Vec<Diagnostic> {
    let found = context.cycles.iter().filter(|cycle| !cycle.is_endless);
    found.filter_map(|cycle| cycles::report(&RULE, context, cycle, "")).collect()
}
