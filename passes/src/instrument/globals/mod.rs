//! Gives global variables redzones.
//!
//! Each moves into a private struct with space on both sides, and its symbol becomes an alias of the
//! middle, with the same size. A module describes only its private structs to the runtime. If the
//! linker or loader picks another definition of the symbol, checked or not, the redzones are around
//! an unused copy and can raise no false alarm.

mod choice;
pub mod common;
mod definitions;
pub mod initialization;
mod storage;
mod thread_locals;

use coretrace_abi::variable::GLOBALS_SECTION;

use super::constructor::HookCalls;
use crate::backend::shadow::Shadow;
use crate::ir::{Function, Global, Module};
pub use choice::needing_redzones;
use storage::Storage;

/// Returns what the runtime must be told when the image is loaded and unloaded.
pub fn add_redzones(
    module: Module,
    globals: Vec<Global>,
    checked: &[Function],
    shadow: Shadow,
) -> HookCalls {
    let (mut kept, mut retained, mut initialized) = (Vec::new(), Vec::new(), Vec::new());
    let (mut thread_locals, mut has_definitions) = (Vec::new(), false);
    for global in globals {
        // `retain` stays with the alias, where it keeps nothing, so the storage needs it too.
        let is_retained = choice::is_listed_in("llvm.used", global);
        let is_initialized = initialization::is_watched(global);
        let indicator = definitions::add_indicator(module, global);
        let takers = global.is_thread_local().then(|| thread_locals::address_takers(global));
        let storage = Storage::embed(module, global);
        retained.extend(is_retained.then_some(storage.whole));
        if let Some(takers) = takers {
            thread_locals.push((storage, takers));
            continue;
        }
        storage.record.accompany(storage.whole, GLOBALS_SECTION);
        kept.push(storage.record);
        kept.extend(indicator.map(|indicator| definitions::describe(module, indicator, &storage)));
        has_definitions |= indicator.is_some();
        initialized.extend(is_initialized.then_some(storage.record));
    }
    module.keep_globals(&kept);
    module.retain_globals(&retained);

    let mut calls = HookCalls::default();
    if has_definitions {
        definitions::announce(module, &mut calls);
    }
    initialization::announce(module, &initialized, checked, &mut calls);
    thread_locals::announce(&thread_locals, checked, shadow, &mut calls);
    calls
}
