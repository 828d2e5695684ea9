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
The function returns the address of a local or a temporary, or leaves it in a static variable, in an
object that outlives the call or with a thread that it does not wait for; or it uses the address
after the local's block has ended. Views, and lambdas that capture by reference, count as addresses.

    const char *label(int n) {
        char text[16];
        snprintf(text, sizeof text, \"%d\", n);
        return text;                   // reported
    }

Let the caller supply the buffer, or allocate one.

Not reported: a stored pointer that is overwritten later, or that is followed by a call which can
get at it, and so may use it and take it back. The escape model lists the functions that do not, and
those that only seem to keep an argument.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let finding = |Escape { local, made_at, site, route, trace }| {
        let fate = match route {
            Route::Returned => "is returned, and will dangle",
            Route::LeftWithCaller => "is left in the caller's memory, and will dangle",
            Route::LeftInObject => "is left in an object that outlives it, and will dangle",
            Route::LeftInStatic => "is left in a static variable, and will dangle",
            Route::LeftWithThread => "is given to a thread that can outlive it",
            Route::UsedLate => "is used after its end",
        };
        let (object, note) = match local {
            Some(local) => (format!("the local '{}'", local.symbol.name), "it is declared here"),
            None => ("a temporary".into(), "it is made here, and ends with the statement"),
        };
        let message = format!("the address of {object} {fate}");
        Finding::new(context.unit.location(site), &function.symbol().name, message)
            .with_note(context.unit.location(made_at), note)
            .with_trace(&trace)
    };
    escapes::find(context, function).into_iter().map(finding).collect()
}
