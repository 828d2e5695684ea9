//! The C library's record of a thread, which it keeps at the top of the thread's stack.

use std::ops::Range;

use super::memory::is_readable;
use super::native::control_block_layout::{
    CANCEL_HANDLING, HEADER_END, IS_BELOW_THREAD_LOCALS, SELF_REFERENCE,
};
use crate::sys::cpu;

/// Identifies a thread by its thread pointer, which leads to one end of its control block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ControlBlock(pub(super) usize);

/// What a thread that has exited leaves on a stack that the C library keeps for the next one.
pub struct Remains {
    pub frames_and_thread_locals: [Range<usize>; 2],
    /// The memory with the thread's result, once nothing can ask for that any more.
    pub unclaimable_result: Option<Range<usize>>,
}

impl ControlBlock {
    pub fn own() -> ControlBlock {
        ControlBlock(cpu::thread_pointer())
    }

    /// The address that a `pthread_t` holds. The size of a control block depends on glibc's version.
    pub(super) fn start(self) -> usize {
        if !IS_BELOW_THREAD_LOCALS {
            return self.0;
        }
        // SAFETY: the call only answers.
        let size = cpu::thread_pointer() - unsafe { libc::pthread_self() } as usize;
        self.0.wrapping_sub(size)
    }

    /// All the control blocks that could lie in this memory.
    pub fn within(memory: &Range<usize>) -> Range<ControlBlock> {
        ControlBlock(memory.start)..ControlBlock(memory.end)
    }

    /// Where this thread has the static thread-locals that the calling thread has at `own`.
    pub fn counterpart_of(self, own: &Range<usize>) -> Range<usize> {
        let start = own.start.wrapping_sub(ControlBlock::own().0).wrapping_add(self.0);
        start..start + own.len()
    }

    /// What this exited thread has left on its whole `stack`, unless that has another use by now.
    pub fn remains(self, stack: Range<usize>) -> Option<Remains> {
        // Two words at the thread pointer lead to the table of thread-locals, which is on the heap.
        let (end, rest) = match IS_BELOW_THREAD_LOCALS {
            true => (self.0, self.0 + 2 * size_of::<usize>()),
            false => (stack.end, stack.end),
        };
        self.is_intact().then(|| Remains {
            frames_and_thread_locals: [stack.start..self.start(), rest..stack.end],
            unclaimable_result: self.is_retired().then_some(self.start() + HEADER_END..end),
        })
    }

    /// Whether the memory still holds a control block, which points into itself.
    pub(super) fn is_intact(self) -> bool {
        let [pointer, target] = SELF_REFERENCE;
        self.word(pointer) == Some(self.start().wrapping_add(target))
    }

    /// Whether the thread was joined, or ended detached. glibc then sets a flag that debuggers read
    /// too, and clears it when it reuses the control block.
    fn is_retired(self) -> bool {
        const EXITING_AND_TERMINATED: usize = 0x30;
        let flags = self.word(CANCEL_HANDLING).unwrap_or(0);
        flags & EXITING_AND_TERMINATED == EXITING_AND_TERMINATED
    }

    fn word(self, offset: usize) -> Option<usize> {
        let address = self.start().wrapping_add(offset);
        // SAFETY: the word is aligned, and was just found readable.
        is_readable(address).then(|| unsafe { (address as *const usize).read_volatile() })
    }
}
