//! Decides whether a global is used before it is initialized, is defined twice, or is a common symbol
//! that an access has left.

use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::kind::Kind;
use coretrace_abi::variable::CommonRecord;

use super::access::Access;
use crate::base::lock;
use crate::base::settings::{self, Strictness};
use crate::diagnosis::finding::{Action, Finding};
use crate::diagnosis::{report, symbols};
use crate::memory::definitions::{Clash, Definitions};
use crate::memory::globals::Global;
use crate::memory::ranges;
use crate::sys::cpu::Caller;

pub fn early_access(access: &Access, global: &Global) -> Finding {
    bad_access(Kind::InitializationOrderFiasco, access, global)
}

fn bad_access(kind: Kind, access: &Access, global: &Global) -> Finding {
    let &Access { address, size, direction, .. } = access;
    let action = Action::Access { direction, size, lands_in_another: false, doubt: None };
    Finding { kind, action, address, object: global.object(), library_function: None }
}

/// Judges an access that leaves a common symbol as its own file declares it. Another file may have asked
/// for more, so a symbol that was stripped has no limit.
pub fn check_common(access: &Access, mut global: Global, common: &CommonRecord, caller: Caller) {
    let start = global.range.start;
    if common.linked_size.load(Relaxed) == 0 {
        let look_up = || symbols::on_deep_stack(|| symbols::symbol_size(start));
        let Some(size) = (!lock::any_held()).then(look_up).flatten() else { return };
        common.linked_size.store(size.unwrap_or(usize::MAX - start), Relaxed);
    }
    global.range.end = start + common.linked_size.load(Relaxed);
    // A real definition has redzones, and the ordinary check is about to report those.
    if access.size > 0
        && !ranges::encloses(&global.range, access.address, access.size)
        && access.first_bad_byte().is_none()
    {
        report::submit(bad_access(Kind::GlobalBufferOverflow, access, &global), caller);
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
