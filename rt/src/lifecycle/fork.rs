//! Keeps the runtime usable across `fork`, and lists the order in which its locks may be taken.

use crate::base::lock::{self, Lock, RawLock};
use crate::base::{modules, private_heap};
use crate::checks::virtual_calls;
use crate::diagnosis::{report, symbols, tracing};
use crate::memory::unwritten::trust;
use crate::memory::{
    definitions, fake_stack, globals, heap, initialization, mappings, root_regions, thread_locals,
};
use crate::sys::process;
use crate::sys::signal::{self, Mask};
use crate::tools::{leaks, periodic, scan};

pub fn install_handlers() {
    process::around_fork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/// The locks in the order in which they may be taken. All come before [`deferring_locks`].
fn ordinary_locks() -> impl Iterator<Item = &'static RawLock> {
    scan::locks()
        .chain([symbols::lock(), report::lock(), tracing::names::lock()])
        .chain([modules::lock(), globals::lock(), mappings::lock(), virtual_calls::lock()])
        .chain([root_regions::lock(), trust::lock()])
        .chain([definitions::lock(), initialization::lock(), thread_locals::lock()])
        .chain(heap::locks())
        .chain([private_heap::ordinary_lock()])
}

/// The locks that are held only with signals deferred, so a handler may take them at any time.
fn deferring_locks() -> impl Iterator<Item = &'static RawLock> {
    heap::deferring_locks().into_iter().chain([fake_stack::lock(), private_heap::deferring_lock()])
}

/// A signal handler must not run on a thread that holds every lock. The lock on the streams makes
/// forks take turns, so no other thread has this one at a fork.
static MASK_BEFORE_FORK: Lock<Option<Mask>> = Lock::new(None);

extern "C" fn before_fork() {
    let mask = signal::block_all();
    // `fork` takes this after us, and its holder may be waiting for a thread that is in `malloc`.
    process::lock_streams();
    MASK_BEFORE_FORK.with(|saved| *saved = Some(mask));
    locks_for_fork().for_each(RawLock::acquire);
}

/// A signal handler that forks would wait for ever for the lock that it interrupted. It takes only
/// those that the child needs while it is still in the handler.
fn locks_for_fork() -> impl Iterator<Item = &'static RawLock> {
    let ordinary = (!lock::any_held()).then(ordinary_locks);
    ordinary.into_iter().flatten().chain(deferring_locks())
}

unsafe extern "C" fn after_fork_in_parent() {
    // SAFETY: this thread ran `before_fork`.
    unsafe { after_fork(process::unlock_streams) };
}

unsafe extern "C" fn after_fork_in_child() {
    // SAFETY: this thread ran `before_fork`, and the child has no other.
    unsafe { after_fork(process::reset_streams_lock) };
    if lock::any_held() {
        // These take locks. The child goes without scans, like one made without `fork`'s handlers.
        return;
    }
    thread_locals::restart_in_child();
    scan::restart_in_child();
    leaks::restart_in_child();
    tracing::restart_in_child();
    periodic::start_thread();
}

unsafe fn after_fork(release_streams: unsafe extern "C" fn()) {
    // SAFETY: our callers' thread took these just before the fork.
    locks_for_fork().for_each(|lock| unsafe { lock.release() });
    let mask = MASK_BEFORE_FORK.with(Option::take);
    // SAFETY: our callers' thread took the lock on the streams just before the fork.
    unsafe { release_streams() };
    if let Some(mask) = mask {
        mask.restore();
    }
}
