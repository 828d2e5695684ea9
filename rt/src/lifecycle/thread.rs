//! What the runtime keeps for each thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::LazyLock;

use crate::base::backtrace::KnownStack;
use crate::checks::provenance::RecentObjects;
use crate::diagnosis::tracing::{self, TracerSlot};
use crate::memory::fake_stack::Rings;
use crate::memory::fiber::Fiber;
use crate::memory::heap::CacheSlot;
use crate::memory::object::Object;
use crate::memory::poison;
use crate::memory::stack_poison::Owners;
use crate::sys::cpu::{Caller, with_thread};
use crate::sys::signal;
use crate::sys::thread::{ExitHook, own_stack};
use crate::tools::scan::stacks;

/// Lives in static TLS, of which a library loaded late gets little, and starts as all zeroes.
#[repr(C)]
pub struct Thread {
    /// First, since checked code writes it through the block's symbol.
    pub user_allocation: Cell<u8>,
    pub is_reporting: Cell<bool>,
    pub locks_held: Cell<i8>,
    /// A scan asked the thread to stop while it held a lock.
    pub owes_a_stop: Cell<bool>,
    pub defers_signals: Cell<bool>,
    /// How many calls of `__lsan_disable` are in force.
    pub ignores_leaks: Cell<u32>,
    /// Checked code's call into the C library, which keeps no frame pointers; zeroes outside one.
    pub library_caller: Cell<Caller>,
    pub cache: CacheSlot,
    pub stack: KnownStack,
    pub rings: Rings,
    pub fiber: Fiber,
    pub recent_objects: RecentObjects,
    pub poison_owners: Owners,
    pub tracer: TracerSlot,
    signal_stack: Cell<usize>,
}

/// Arranges for this thread's resources to be handed back when it exits.
pub fn clean_up_at_exit() -> bool {
    static HOOK: LazyLock<ExitHook> = LazyLock::new(|| ExitHook::new(exiting));
    HOOK.arm()
}

extern "C" fn exiting(_: *mut c_void) {
    with_thread(|thread| {
        signal::with_signals_deferred(|| {
            // First, as asking for the stack allocates.
            thread.rings.release_skipped(|| tracing::unseen(own_stack));
            forget_poison();
            stacks::add_own_if_unknown();
            thread.tracer.retire();
            thread.cache.retire();
        });
        thread.rings.retire();
        if let start @ 1.. = thread.signal_stack.take() {
            signal::remove_stack(start);
        }
    });
}

/// The C library hands a thread's stack, with the thread-locals on top, to a later thread as it is.
pub fn forget_poison() {
    if poison::is_in_use() {
        let stack = tracing::unseen(own_stack);
        match Object::near_outside_real_frames(stack.start) {
            // The program provided this stack, whose bounds must stay marked.
            Some(_) => poison::unpoison(stack.start, stack.len()),
            None => poison::forget(stack),
        }
    }
}

pub fn add_signal_stack() {
    if clean_up_at_exit()
        && let Some(start) = signal::add_stack()
    {
        with_thread(|thread| thread.signal_stack.set(start));
    }
}
