//! Stack traces: lists of return addresses, innermost first.

mod depot;
mod unwind;
mod walk;

use std::mem::MaybeUninit;

pub use depot::{TraceId, map, start_new_era};
pub use walk::KnownStack;

use crate::cpu::Caller;
use crate::settings;
use crate::thread::Thread;

pub const MAX_DEPTH: usize = 64;

/// The cheap trace kept for each allocation and release, from frame pointers.
#[inline(always)]
pub fn record(thread: &Thread, caller: Caller) -> TraceId {
    record_to_depth(thread, caller, settings::get().stack_depth)
}

#[inline(always)]
pub fn record_to_depth(thread: &Thread, caller: Caller, depth: usize) -> TraceId {
    let mut buffer = [MaybeUninit::uninit(); MAX_DEPTH];
    depot::intern(thread.stack.walk(caller, &mut buffer[..depth.min(MAX_DEPTH)]))
}

/// The full trace for a report. Unwind tables see through code that has no frame pointers, and
/// frame pointers through code that has no unwind tables.
pub fn capture(thread: &Thread, caller: Caller) -> Vec<usize> {
    let mut buffer = [MaybeUninit::uninit(); MAX_DEPTH];
    let unwound = unwind::from(caller);
    if unwound.len() > 1 { unwound } else { thread.stack.walk(caller, &mut buffer).to_vec() }
}
