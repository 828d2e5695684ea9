//! Walks the chain of frame pointers. Code built without them leaves anything in that register.

use std::mem::MaybeUninit;

use super::stack_reader::{KnownStack, StackReader};
use crate::sys::cpu::Caller;
use crate::sys::memory::PAGE;

/// A backtrace in the making.
pub struct Frames<'a> {
    buffer: &'a mut [MaybeUninit<usize>],
    count: usize,
    /// The backtrace is full at this count, which is at most the buffer's length.
    limit: usize,
}

impl<'a> Frames<'a> {
    #[inline(always)]
    pub fn new(buffer: &'a mut [MaybeUninit<usize>]) -> Frames<'a> {
        Frames { limit: buffer.len(), buffer, count: 0 }
    }

    /// The backtrace is full after this many more frames, or when the buffer is.
    #[inline(always)]
    pub fn allow(&mut self, more: usize) {
        self.limit = self.buffer.len().min(self.count + more);
    }

    /// Does nothing once the backtrace is full.
    #[inline(always)]
    pub fn push(&mut self, return_address: usize) {
        if !self.is_full() {
            self.buffer[self.count].write(return_address);
            self.count += 1;
        }
    }

    #[inline(always)]
    pub fn follow_frame_pointers(&mut self, mut caller: Caller, stack: &mut StackReader) {
        while !self.is_full() && caller.return_address >= PAGE {
            self.push(caller.return_address);
            let Some(next) = stack.frame_record(caller.frame_pointer) else { break };
            caller = next;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.count >= self.limit
    }

    #[inline(always)]
    pub fn finish(self) -> &'a [usize] {
        // SAFETY: `push` wrote the first `count` elements.
        unsafe { std::slice::from_raw_parts(self.buffer.as_ptr().cast(), self.count) }
    }
}

impl KnownStack {
    #[inline(always)]
    pub fn walk<'a>(&self, caller: Caller, buffer: &'a mut [MaybeUninit<usize>]) -> &'a [usize] {
        let mut frames = Frames::new(buffer);
        frames.follow_frame_pointers(caller, &mut self.reader());
        frames.finish()
    }
}
