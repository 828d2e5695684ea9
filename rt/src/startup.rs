//! Brings the runtime up, and keeps it usable across `fork`.

use std::sync::Once;

use crate::lock::RawLock;
use crate::os::memory;
use crate::os::process::{self, Environment};
use crate::report::log;
use crate::{heap, modules, private_heap, report, settings, shadow, trace};

/// Maps what `malloc` needs. It can be called before any constructor, so it calls no `malloc`.
pub fn ensure_memory() {
    static MAPPED: Once = Once::new();
    MAPPED.call_once(|| {
        if let Err(error) = shadow::map().and_then(|()| heap::map()).and_then(|()| trace::map()) {
            let cause = memory::reservation_obstacle()
                .map_or_else(|| format!("the system refused: {}", error.kind()), str::to_owned);
            log::error(format_args!("cannot reserve address space for checking: {cause}"));
            process::exit_now(1);
        }
    });
}

/// Runs before the constructors of all checked code.
pub fn start(environment: Environment) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            log::error(format_args!("internal error in CoreTrace, please report it: {panic}"));
            std::process::abort();
        }));
        ensure_memory();
        settings::load(environment);
        // Registered first, so that other handlers can allocate on both sides of ours.
        process::around_fork(lock_everything, unlock_everything);
    });
}

fn locks() -> impl Iterator<Item = &'static RawLock> {
    [report::lock(), modules::lock()].into_iter().chain(heap::locks()).chain([private_heap::lock()])
}

extern "C" fn lock_everything() {
    locks().for_each(RawLock::acquire);
}

unsafe extern "C" fn unlock_everything() {
    // SAFETY: this thread took them all just before the fork.
    locks().for_each(|lock| unsafe { lock.release() });
}
