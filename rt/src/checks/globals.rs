//! Decides whether a global is used before it is initialized, or is defined twice.

use coretrace_abi::kind::Kind;

use super::access::Access;
use crate::base::settings::{self, Strictness};
use crate::diagnosis::finding::{Action, Finding};
use crate::diagnosis::report;
use crate::memory::definitions::{Clash, Definitions};
use crate::memory::globals::Global;
use crate::sys::cpu::Caller;

pub fn early_access(access: &Access, global: &Global) -> Finding {
    let &Access { address, size, direction, .. } = access;
    Finding {
        kind: Kind::InitializationOrderFiasco,
        action: Action::Access { direction, size, lands_in_another: false, doubt: None },
        address,
        object: global.object(),
        library_function: None,
    }
}

/// Call when an image is loaded.
pub fn check_definitions(definitions: Definitions, caller: Caller) {
    let rule = settings::get().one_definition_rule;
    if rule == Strictness::Off {
        return;
    }
    for Clash { newer, older } in definitions.register() {
        if (rule == Strictness::Strict || newer.range.len() != older.range.len())
            && let Some(variable) = older.variable()
        {
            let finding = Finding {
                kind: Kind::OdrViolation,
                action: Action::Definition { other: older.range.start, variable },
                address: newer.range.start,
                object: newer.object(),
                library_function: None,
            };
            report::submit(finding, caller);
        }
    }
}
