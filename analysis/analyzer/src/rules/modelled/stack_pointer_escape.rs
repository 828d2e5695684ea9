use coretrace_findings::{RuleInfo, Severity};

use crate::memory::Context;
use crate::memory::escapes::{self, Escape, Route};
use crate::rules::{Check, Finding, Rule};
use crate::tree::Function;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "StackPointerEscape",
        severity: Severity::Warning,
        cwe: Some(562),
        summary: "A pointer to a local outlives its function",
        explanation: "\
The function returns the address of a local, or leaves it in a static variable or in its caller's
object. The pointer dangles as soon as the function returns.

    const char *label(int n) {
        char text[16];
        snprintf(text, sizeof text, \"%d\", n);
        return text;                   // reported
    }

Let the caller supply the buffer, or allocate one.

Not reported: a stored pointer that is overwritten later, or that is followed by a call which may
use it and take it back. The escape model lists the functions that do not, and those that only
seem to keep an argument.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let findings =
        escapes::find(context, function).into_iter().map(|Escape { local, site, route }| {
            let fate = match route {
                Route::Returned => "is returned",
                Route::LeftWithCaller => "is left in the caller's memory",
                Route::LeftInStatic => "is left in a static variable",
            };
            let message =
                format!("the address of the local '{}' {fate}, and will dangle", local.symbol.name);
            Finding::new(context.unit.location(site), &function.symbol().name, message)
                .with_note(context.unit.location(local.site), "it is declared here")
        });
    findings.collect()
}
