//! What the rules about recursion share.

use coretrace_findings::{Diagnostic, Related};

use super::Rule;
use crate::context::Context;
use crate::link::Id;
use crate::name;
use crate::recursion::{Cycle, Edge};

/// `ending` completes the message, which starts by saying that a function calls itself.
pub(super) fn report(
    rule: &Rule,
    context: &Context,
    cycle: &Cycle,
    ending: &str,
) -> Option<Diagnostic> {
    let symbol = |id: Id| context.written.functions[id].symbol.name.as_str();
    let name = |id| name::short(symbol(id));
    let first =
        cycle.calls.iter().find(|it| context.request.wants(symbol(it.caller), &it.location))?;
    let mut predicate = "calls itself".to_owned();
    if first.callee != first.caller {
        predicate += &format!(" through '{}'", name(first.callee));
    }
    predicate += ending;
    let note = |call: &Edge| Related {
        location: call.location.clone(),
        message: format!("'{}' calls '{}'", name(call.caller), name(call.callee)),
    };
    Some(Diagnostic {
        related: cycle.way_back(first).into_iter().map(note).collect(),
        ..rule.diagnostic(&first.location, symbol(first.caller), &predicate)
    })
}
