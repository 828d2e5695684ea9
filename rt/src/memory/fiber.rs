//! The stack that a thread is on, as fiber libraries announce it.

use std::cell::Cell;
use std::ops::Range;

use crate::sys::thread::own_stack;
use crate::sys::tls::{self, Slot, ThreadLocal};

/// The bounds of two stacks. Zeroes stand for the thread's own stack.
struct Stacks {
    current: Cell<(usize, usize)>,
    next: Cell<(usize, usize)>,
}

// SAFETY: the slot is this module's, and all zeroes are its first value.
const STACKS: ThreadLocal<Stacks> = unsafe { ThreadLocal::new(Slot::Fiber) };

/// Notes the stack to which the thread is about to switch.
pub fn start_switch(stack: Range<usize>) {
    if STACKS.current.get() == (0, 0) {
        let own = own_stack();
        STACKS.current.set((own.start, own.end));
    }
    STACKS.next.set((stack.start, stack.end));
}

/// Notes that the switch is done, and returns the stack that was left.
pub fn finish_switch() -> Range<usize> {
    let (start, end) = STACKS.current.replace(STACKS.next.get());
    start..end
}

/// Whether the thread with these thread-locals has ever announced a switch.
///
/// # Safety
/// That thread is the caller's, or is stopped.
pub unsafe fn has_switched(thread: tls::Block) -> bool {
    // SAFETY: the caller promises that the thread is not changing its slot.
    unsafe { STACKS.of(thread) }.current.get() != (0, 0)
}
