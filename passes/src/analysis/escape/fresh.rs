//! Finds the functions that only return a fresh block, so that a call to one is itself a site.
//!
//! The graph says what a result may be. This needs what it must be, since the caller will release it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{EscapeState, Graph};
use super::is_resumable;
use super::liveness::Liveness;
use super::site::Source;
use crate::ir::{Call, Opcode, Value};

pub fn result(graph: &Graph) -> Option<Source> {
    let function = graph.function;
    if graph.sites.is_empty() || is_resumable(function) {
        return None;
    }
    let is_unshared = |holder| {
        !graph.may(holder, EscapeState::Escape) && !graph.may(holder, EscapeState::Disposal)
    };
    let sources: FxHashMap<Value, Source> = (graph.sites.iter())
        .filter(|site| site.is_by_user && is_unshared(site.holder))
        .map(|site| (site.holder, site.source))
        .collect();
    let returns =
        function.blocks().map(|b| b.terminator()).filter(|i| i.opcode() == Opcode::Return);
    let mut pending: Vec<Value> = returns.flat_map(|inst| inst.operands()).collect();
    let (mut seen, mut found, mut liveness) = (FxHashSet::default(), None, Liveness::new(function));
    while let Some(value) = pending.pop() {
        if !value.ty().is_flat_pointer() {
            return None;
        }
        if value.is_null() || !seen.insert(value) {
            continue;
        }
        match value.opcode() {
            Opcode::Phi => pending.extend(value.operands()),
            Opcode::Select => pending.extend(value.operands().skip(1)),
            Opcode::Load => {
                let local = graph.locals.get(value.operand(0))?;
                if seen.insert(value.operand(0)) {
                    // C lets a function end without a value, if the caller ignores it.
                    if local.has_other_writes || liveness.may_read_unset(local) {
                        return None;
                    }
                    pending.extend(local.assignments.iter().map(|store| store.operand(0)));
                }
            }
            _ if value.as_call().is_some_and(returns_its_first_argument) => {
                pending.push(value.operand(0))
            }
            // Operators that are ours imply a `malloc` that is ours, so `New` covers a mix.
            _ => match *sources.get(&value).filter(|_| value.as_call().is_some())? {
                Source::New => found = Some(Source::New),
                Source::Malloc => found = found.or(Some(Source::Malloc)),
                _ => return None,
            },
        }
    }
    found
}

fn returns_its_first_argument(call: Call) -> bool {
    const NAMES: [&str; 7] =
        ["memcpy", "memmove", "memset", "strcpy", "strncpy", "strcat", "strncat"];
    call.argument_count() > 0
        && call
            .callee()
            .is_some_and(|callee| !callee.is_defined() && NAMES.contains(&callee.name()))
}
