//! Gives a thread its tracing state, one event at a time.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::calls::Tracer;
use crate::base::lock;
use crate::lifecycle::thread::{self, Thread};
use crate::sys::cpu::{stack_pointer, with_thread};
use crate::sys::process::unnoticed;
use crate::sys::signal::is_on_signal_stack;

/// All zeroes until the thread's first event.
pub struct TracerSlot {
    tracer: Cell<Option<NonNull<Tracer>>>,
    /// The stack pointer of the event in progress, or zero.
    busy_at: Cell<usize>,
}

/// None inside the runtime: a signal handler, or the program's own `open`, can make events there.
#[inline(always)]
pub fn with<R>(body: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
    exclusively(
        #[inline(always)]
        |slot| {
            let mut tracer = slot.tracer.get().unwrap_or_else(|| unnoticed(|| slot.create()));
            // SAFETY: the tracer is this thread's, and `busy_at` keeps a second user out.
            body(unsafe { tracer.as_mut() })
        },
    )
}

/// The same for an event that needs no tracer.
#[inline(always)]
pub fn exclusively<R>(body: impl FnOnce(&TracerSlot) -> R) -> Option<R> {
    if super::is_recording() { unless_busy(body) } else { unnoticed(|| unless_busy(body)) }
}

#[inline(always)]
fn unless_busy<R>(body: impl FnOnce(&TracerSlot) -> R) -> Option<R> {
    with_thread(
        #[inline(always)]
        |thread| {
            let (slot, here) = (&thread.tracer, stack_pointer());
            if lock::any_held() || slot.busy_at.get() != 0 && !was_abandoned(thread, here) {
                return None;
            }
            slot.busy_at.set(here);
            compiler_fence(SeqCst);
            let result = body(slot);
            compiler_fence(SeqCst);
            slot.busy_at.set(0);
            Some(result)
        },
    )
}

/// A signal handler can leave the event that it interrupted by `longjmp`. A signal stack can be an
/// array in a frame further up.
#[cold]
fn was_abandoned(thread: &Thread, here: usize) -> bool {
    let busy_at = thread.tracer.busy_at.get();
    here >= busy_at && thread.stack.holds_both(here, busy_at) && !is_on_signal_stack()
}

impl TracerSlot {
    #[cold]
    fn create(&self) -> NonNull<Tracer> {
        let tracer = NonNull::from(Box::leak(Box::new(Tracer::new())));
        self.tracer.set(Some(tracer));
        thread::clean_up_at_exit();
        tracer
    }

    pub fn is_in_use(&self) -> bool {
        self.tracer.get().is_some()
    }

    pub fn leave_chunk_to_parent(&self) {
        if self.is_in_use() {
            with(Tracer::restart_writer);
        }
    }

    pub fn retire(&self) {
        if self.is_in_use() {
            with(|tracer| tracer.unwind_to(0));
            // SAFETY: it came from a box, and an exiting thread has no event in progress.
            drop(self.tracer.take().map(|tracer| unsafe { Box::from_raw(tracer.as_ptr()) }));
        }
    }
}
