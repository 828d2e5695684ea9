//! What the runtime keeps for each thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::LazyLock;

use crate::cpu::with_thread;
use crate::heap::CacheSlot;
use crate::os::thread::ExitHook;
use crate::trace::KnownStack;

/// Lives in static TLS, of which a library loaded late gets little, and starts as all zeroes.
#[repr(C)]
pub struct Thread {
    /// First, since checked code writes it through the block's symbol.
    pub user_allocation: Cell<bool>,
    pub is_reporting: Cell<bool>,
    pub cache: CacheSlot,
    pub stack: KnownStack,
}

/// Arranges for this thread's resources to be handed back when it exits.
pub fn clean_up_at_exit() -> bool {
    extern "C" fn exiting(_: *mut c_void) {
        with_thread(|thread| thread.cache.retire());
    }
    static HOOK: LazyLock<ExitHook> = LazyLock::new(|| ExitHook::new(exiting));
    HOOK.arm()
}
