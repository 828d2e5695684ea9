//! Functions that call themselves, directly or through others.

use coretrace_findings::{Diagnostic, Related, RuleInfo, Severity};

use super::finding;
use crate::link::Id;
use crate::name;
use crate::program::Whole;
use crate::recursion::{Cycle, Edge};

pub static DETECTED: RuleInfo = RuleInfo {
    id: "Recursion.Detected",
    severity: Severity::Info,
    cwe: None,
    summary: "A function calls itself, so its stack use depends on its input",
    explanation: "\
Recursion is no bug, but it has no worst case that the code shows: the figures of the function and
of its callers are lower bounds. Functions that call each other get one note between them.

    int depth(struct node *n) { return n ? 1 + depth(n->next) : 0; }

If the input is not trusted, limit the depth, or use a loop.",
};

pub static UNCONDITIONAL: RuleInfo = RuleInfo {
    id: "Recursion.Unconditional",
    severity: Severity::Error,
    cwe: Some(674),
    summary: "Every path through a function calls it again",
    explanation: "\
No path returns, throws or exits before the recursive call, so the function overflows the stack,
or loops forever if the optimizer makes the call a jump.

    int size() const { return size(); }

Add the case that ends the recursion, or call the function that was meant.",
};

pub fn check(whole: &Whole) -> Vec<Diagnostic> {
    whole.cycles.iter().filter_map(|cycle| report(whole, cycle)).collect()
}

fn report(whole: &Whole, cycle: &Cycle) -> Option<Diagnostic> {
    let symbol = |id: Id| whole.written.functions[id].symbol.name.as_str();
    let name = |id| name::short(symbol(id));
    let first =
        cycle.calls.iter().find(|it| whole.request.wants(symbol(it.caller), &it.location))?;
    let mut predicate = "calls itself".to_owned();
    if first.callee != first.caller {
        predicate += &format!(" through '{}'", name(first.callee));
    }
    if cycle.is_endless {
        predicate += " on every path, and never returns";
    }
    let note = |call: &Edge| Related {
        location: call.location.clone(),
        message: format!("'{}' calls '{}'", name(call.caller), name(call.callee)),
    };
    let rule = if cycle.is_endless { &UNCONDITIONAL } else { &DETECTED };
    Some(Diagnostic {
        related: cycle.way_back(first).into_iter().map(note).collect(),
        ..finding(rule, &first.location, symbol(first.caller), &predicate)
    })
}
