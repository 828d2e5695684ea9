//! Brings the runtime up, and keeps it usable across `fork`.

use std::sync::Once;

use crate::base::lock::{self, Lock, RawLock};
use crate::base::{backtrace, failure_note, log, modules, private_heap, settings};
use crate::checks::{faults, provenance, virtual_calls};
use crate::diagnosis::{report, tracing};
use crate::lifecycle::thread;
use crate::memory::{fake_stack, globals, heap, mappings, shadow};
use crate::sys::process::{self, Environment};
use crate::sys::signal::{self, Mask};
use crate::sys::{memory, output};
use crate::tools::{collector, leaks, scan, stack_choice};

/// Maps what `malloc` needs. It can be called before any constructor, so it calls no `malloc`.
pub fn ensure_memory() {
    static MAPPED: Once = Once::new();
    MAPPED.call_once(|| {
        #[cfg(not(test))]
        crate::sys::imports::bind();
        let steps = [shadow::map, heap::map, backtrace::map, fake_stack::map];
        if let Err(error) = steps.into_iter().try_for_each(|map| map()) {
            let cause = memory::reservation_obstacle().map_or_else(
                || {
                    error
                        .get_ref()
                        .map_or(format!("the system refused: {}", error.kind()), |cause| {
                            cause.to_string()
                        })
                },
                str::to_owned,
            );
            let reason = format!("cannot reserve address space for checking: {cause}");
            failure_note::leave(&reason);
            log::error(reason);
            process::exit_now(1);
        }
    });
}

/// Runs before the constructors of all checked code.
pub fn start(environment: Environment) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            log::internal_error(panic);
            failure_note::leave("internal error in CoreTrace, please report it");
            std::process::abort();
        }));
        output::look_for_stderr();
        ensure_memory();
        settings::load(environment);
        stack_choice::start();
        provenance::choose_mode();
        backtrace::start();
        report::start();
        tracing::start();
        faults::install_handlers();
        thread::add_signal_stack();
        // Registered first, so that other handlers can allocate on both sides of ours.
        process::around_fork(before_fork, after_fork_in_parent, after_fork_in_child);
        scan::start();
        leaks::arm();
        collector::start();
    });
}

/// In the order in which they may be taken, and all before [`deferring_locks`].
fn ordinary_locks() -> impl Iterator<Item = &'static RawLock> {
    scan::locks()
        .chain([report::lock(), tracing::names::lock()])
        .chain([modules::lock(), globals::lock(), mappings::lock(), virtual_calls::lock()])
        .chain(heap::locks())
        .chain([private_heap::ordinary_lock()])
}

/// These are held only with signals deferred, so a handler may take them at any time.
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
    (!lock::any_held()).then(ordinary_locks).into_iter().flatten().chain(deferring_locks())
}

unsafe extern "C" fn after_fork_in_parent() {
    // SAFETY: this thread ran `before_fork`.
    unsafe { after_fork(process::unlock_streams) };
}

unsafe extern "C" fn after_fork_in_child() {
    // SAFETY: as above; the child has no other thread.
    unsafe { after_fork(process::reset_streams_lock) };
    if lock::any_held() {
        // These take locks. The child goes without scans, like one made without `fork`'s handlers.
        return;
    }
    scan::restart_in_child();
    leaks::restart_in_child();
    tracing::restart_in_child();
    collector::start_thread();
}

unsafe fn after_fork(release_streams: unsafe extern "C" fn()) {
    // SAFETY: our callers' thread took these just before the fork.
    locks_for_fork().for_each(|lock| unsafe { lock.release() });
    let mask = MASK_BEFORE_FORK.with(Option::take);
    // SAFETY: as above.
    unsafe { release_streams() };
    mask.into_iter().for_each(Mask::restore);
}
