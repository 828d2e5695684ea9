//! The C library's record of a thread, which it keeps at the top of the thread's stack.

use std::ops::Range;

use super::memory::is_readable;
use super::native::control_block_layout::{CANCEL_HANDLING, HEADER_END};
use crate::sys::cpu;

/// Identifies a thread by the address of its control block, which is what a `pthread_t` holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ControlBlock(pub(super) usize);

/// What a thread that has exited leaves on a stack that the C library keeps for the next one.
pub struct Remains {
    pub frames_and_thread_locals: Range<usize>,
    /// The memory with the thread's result, once nothing can ask for that any more.
    pub unclaimable_result: Option<Range<usize>>,
}

impl ControlBlock {
    pub fn own() -> ControlBlock {
        ControlBlock(cpu::thread_pointer())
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
        self.is_intact().then(|| Remains {
            frames_and_thread_locals: stack.start..self.0,
            unclaimable_result: self.is_retired().then_some(self.0 + HEADER_END..stack.end),
        })
    }

    /// Whether the memory still holds a control block, which starts with its own address.
    pub(super) fn is_intact(self) -> bool {
        self.word(0) == Some(self.0)
    }

    /// Whether the thread was joined, or ended detached. glibc then sets a flag that debuggers read
    /// too, and clears it when it reuses the control block.
    fn is_retired(self) -> bool {
        const EXITING_AND_TERMINATED: usize = 0x30;
        let flags = self.word(CANCEL_HANDLING).unwrap_or(0);
        flags & EXITING_AND_TERMINATED == EXITING_AND_TERMINATED
    }

    fn word(self, offset: usize) -> Option<usize> {
        let address = self.0 + offset;
        // SAFETY: the word is aligned, and was just found readable.
        is_readable(address).then(|| unsafe { (address as *const usize).read_volatile() })
    }
}
