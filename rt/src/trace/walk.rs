//! Walks the chain of frame pointers without ever faulting.
//!
//! Code built without frame pointers leaves anything in that register. A frame is therefore read
//! only if it lies between the stack pointer and the top of the thread's own stack, or, on a fiber
//! or signal stack, if the kernel confirms that its page is readable.

use std::cell::Cell;
use std::mem::MaybeUninit;

use crate::cpu::{Caller, stack_pointer};
use crate::os::memory::{PAGE, is_readable};
use crate::os::thread::{self, Stack};

/// A saved frame pointer and a return address.
const FRAME_RECORD: usize = 16;

/// No frame on a fiber is this large, so a longer step is not worth a system call.
const LONGEST_FIBER_STEP: usize = 1 << 20;

/// How far below its known part a thread's stack is searched for the stack pointer.
const LONGEST_SEARCH: usize = 64 << 20;

/// The part of the thread's own stack that has been seen so far; all zeroes at first.
pub struct KnownStack {
    bottom: Cell<usize>,
    top: Cell<usize>,
    is_complete: Cell<bool>,
}

impl KnownStack {
    #[inline(always)]
    pub fn walk<'a>(&self, caller: Caller, buffer: &'a mut [MaybeUninit<usize>]) -> &'a [usize] {
        let here = stack_pointer();
        let is_own = self.contains(here) || self.discover(here);
        let mut readable_until = if is_own { self.top.get() } else { here.next_multiple_of(PAGE) };
        let Caller { mut return_address, mut frame_pointer } = caller;
        let (mut count, mut floor) = (0, here);
        while count < buffer.len() && return_address >= PAGE {
            buffer[count].write(return_address);
            count += 1;
            if frame_pointer <= floor || !frame_pointer.is_multiple_of(FRAME_RECORD) {
                break;
            }
            if frame_pointer > readable_until - FRAME_RECORD {
                if is_own
                    || frame_pointer - floor > LONGEST_FIBER_STEP
                    || !is_readable(frame_pointer)
                {
                    break;
                }
                readable_until = (frame_pointer + 1).next_multiple_of(PAGE);
            }
            floor = frame_pointer;
            // SAFETY: the record is aligned, so it lies in one page, which is readable as checked.
            [frame_pointer, return_address] = unsafe { *(frame_pointer as *const [usize; 2]) };
        }
        // SAFETY: the first `count` elements were written above.
        unsafe { std::slice::from_raw_parts(buffer.as_ptr().cast(), count) }
    }

    #[inline(always)]
    fn contains(&self, address: usize) -> bool {
        (self.bottom.get()..self.top.get()).contains(&address)
    }

    /// Extends the known part down to `here`, if no unreadable page lies between.
    #[cold]
    fn discover(&self, here: usize) -> bool {
        if self.top.get() == 0 {
            let (range, is_complete) = match thread::stack() {
                Stack::Main(range) => (range, true),
                Stack::Below(top) => (top / PAGE * PAGE..top, false),
            };
            self.bottom.set(range.start);
            self.top.set(range.end);
            self.is_complete.set(is_complete);
        }
        while !self.is_complete.get()
            && (1..LONGEST_SEARCH).contains(&self.bottom.get().wrapping_sub(here))
        {
            let page = self.bottom.get() - PAGE;
            if is_readable(page) { self.bottom.set(page) } else { self.is_complete.set(true) }
        }
        self.contains(here)
    }
}
