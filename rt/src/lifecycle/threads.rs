//! Prepares a thread when it starts, and takes its resources back when it exits.

use std::ffi::c_void;

use crate::base::settings;
use crate::diagnosis::tracing::{self, own_stack_untraced};
use crate::memory::thread_stacks::{self, Task};
use crate::memory::{fake_stack, heap, lookup, poison, thread_locals};
use crate::sys::{signal, thread};

/// Call on a new thread, just before its routine. Returns the task that `ticket` was issued for.
#[inline(always)]
pub fn starting(ticket: usize) -> Task {
    add_signal_stack();
    // If this process was forked, the last thread on this stack never ran its exit hook.
    forget_poison();
    thread_locals::start_thread();
    thread_stacks::begin(ticket, own_stack_untraced)
}

/// Gives the calling thread a stack on which an overflow of its own can be reported.
pub fn add_signal_stack() {
    if thread::arm_exit_hook() && settings::get().uses_signal_stack {
        signal::add_stack();
    }
}

/// The exit hook, which runs on each thread that has armed it.
pub extern "C" fn exiting(_: *mut c_void) {
    signal::with_signals_deferred(|| {
        // The heap's cache goes last, since asking for the stack allocates.
        fake_stack::release_skipped(own_stack_untraced);
        thread_locals::retire_thread();
        forget_poison();
        thread_stacks::add_own_if_unknown(own_stack_untraced);
        tracing::retire_thread();
        heap::retire_thread_cache();
    });
    fake_stack::retire_thread();
    signal::remove_stack();
}

/// Unpoisons the thread's stack and thread-locals, which the C library hands to a later thread as
/// they are.
fn forget_poison() {
    if poison::may_be_outside_heap() {
        let stack = own_stack_untraced();
        match lookup::object_near_outside_real_frames(stack.start) {
            // The program provided this stack, whose bounds must stay marked.
            Some(_) => poison::unpoison(stack.start, stack.len()),
            None => poison::forget(stack),
        }
    }
}
