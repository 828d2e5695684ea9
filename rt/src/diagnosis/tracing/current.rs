//! Gives a thread its tracing state, one event at a time.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::tracer::Tracer;
use crate::base::backtrace::are_on_own_stack;
use crate::base::{lock, recording};
use crate::sys::cpu::stack_pointer;
use crate::sys::signal::is_on_signal_stack;
use crate::sys::thread;
use crate::sys::tls::{Slot, ThreadLocal};
use crate::sys::transparency::unnoticed;

struct State {
    /// It is made at the thread's first event.
    tracer: Cell<Option<NonNull<Tracer>>>,
    /// The stack pointer of the event in progress, or zero.
    busy_at: Cell<usize>,
}

// SAFETY: the slot is this module's, and all zeroes are its first value.
const STATE: ThreadLocal<State> = unsafe { ThreadLocal::new(Slot::Tracer) };

/// Runs one event with the thread's tracer. It returns `None` inside the runtime, where a signal handler
/// or the program's own `open` can make events.
#[inline(always)]
pub fn with<R>(body: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
    exclusively(
        #[inline(always)]
        || {
            let mut tracer = STATE.tracer.get().unwrap_or_else(|| unnoticed(create));
            // SAFETY: the tracer is this thread's, and `busy_at` keeps a second user out.
            body(unsafe { tracer.as_mut() })
        },
    )
}

/// Like [`with`], for an event that needs no tracer.
#[inline(always)]
pub fn exclusively<R>(body: impl FnOnce() -> R) -> Option<R> {
    if recording::is_open() { unless_busy(body) } else { unnoticed(|| unless_busy(body)) }
}

#[inline(always)]
fn unless_busy<R>(body: impl FnOnce() -> R) -> Option<R> {
    let (busy_at, here) = (&STATE.busy_at, stack_pointer());
    if lock::any_held() || busy_at.get() != 0 && !was_abandoned(busy_at.get(), here) {
        return None;
    }
    busy_at.set(here);
    compiler_fence(SeqCst);
    let result = body();
    compiler_fence(SeqCst);
    busy_at.set(0);
    Some(result)
}

/// Whether a signal handler has left the event at `busy_at` by `longjmp`. A signal stack proves nothing,
/// since it can be an array in a frame further up.
#[cold]
fn was_abandoned(busy_at: usize, here: usize) -> bool {
    here >= busy_at && are_on_own_stack(here, busy_at) && !is_on_signal_stack()
}

#[cold]
fn create() -> NonNull<Tracer> {
    let tracer = NonNull::from(Box::leak(Box::new(Tracer::new())));
    STATE.tracer.set(Some(tracer));
    thread::arm_exit_hook();
    tracer
}

pub fn has_tracer() -> bool {
    STATE.tracer.get().is_some()
}

/// Gives a forked child a chunk of its own, since its parent goes on filling the old one.
pub fn restart_in_child() {
    if has_tracer() {
        with(Tracer::restart_writer);
    }
}

/// Ends the calls that are still in progress, and frees the tracer. Call it when the thread exits.
pub fn retire_thread() {
    if has_tracer() {
        with(|tracer| tracer.unwind_to(0));
        // SAFETY: it came from a box, and an exiting thread has no event in progress.
        drop(STATE.tracer.take().map(|tracer| unsafe { Box::from_raw(tracer.as_ptr()) }));
    }
}
