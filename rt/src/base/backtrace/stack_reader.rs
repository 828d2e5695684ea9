//! Reads the stack at addresses that may be nonsense, without ever faulting.
//!
//! A word is read only if it lies between the stack pointer and the top of the thread's own stack,
//! or, on a fiber or signal stack, if the kernel confirms that its page is readable.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use crate::sys::cpu::{Caller, FRAME_RECORD, FRAME_RECORD_ALIGNMENT, stack_pointer};
use crate::sys::memory::{PAGE, is_readable};
use crate::sys::thread::{self, Stack};
use crate::sys::tls::{Slot, ThreadLocal};

/// No frame on a fiber is this large, so a longer step is not worth a system call.
const LONGEST_FIBER_STEP: usize = 1 << 20;

/// How far below its known part a thread's stack is searched for the stack pointer.
const LONGEST_SEARCH: usize = 64 << 20;

/// Reads at rising addresses only, so every walk ends.
pub struct StackReader {
    floor: usize,
    readable_until: usize,
    is_own_stack: bool,
}

impl StackReader {
    #[inline(always)]
    pub fn word(&mut self, address: usize) -> Option<usize> {
        self.words(address).map(|[word]| word)
    }

    /// The caller of the function that has this frame pointer.
    #[inline(always)]
    pub fn frame_record(&mut self, address: usize) -> Option<Caller> {
        self.words(address).map(Caller::from_frame_record)
    }

    #[inline(always)]
    fn words<const N: usize>(&mut self, address: usize) -> Option<[usize; N]> {
        let size = size_of::<[usize; N]>();
        let alignment = size.min(FRAME_RECORD_ALIGNMENT);
        if address <= self.floor || !address.is_multiple_of(alignment) {
            return None;
        }
        if address > self.readable_until - size {
            if self.is_own_stack
                || address - self.floor > LONGEST_FIBER_STEP
                || !(address..address + size).step_by(alignment).all(is_readable)
            {
                return None;
            }
            self.readable_until = (address + size).next_multiple_of(PAGE);
        }
        self.floor = address;
        // SAFETY: the words are aligned, and readable as checked.
        Some(unsafe { *(address as *const [usize; N]) })
    }
}

/// Reads at any address and in any order, at the price of a system call for each change of page.
pub struct AnyMemory {
    readable_page: usize,
}

impl AnyMemory {
    pub fn new() -> AnyMemory {
        AnyMemory { readable_page: stack_pointer() / PAGE }
    }

    pub fn word(&mut self, address: usize) -> Option<usize> {
        let is_known = address / PAGE == self.readable_page;
        if !(address.is_multiple_of(size_of::<usize>()) && (is_known || is_readable(address))) {
            return None;
        }
        self.readable_page = address / PAGE;
        // SAFETY: the word is aligned, so it lies in one page, which is readable as checked.
        Some(unsafe { (address as *const usize).read_volatile() })
    }
}

/// Reads the live part of the thread's own stack, in any order and at one comparison a read.
#[derive(Clone, Copy)]
pub struct Window {
    floor: usize,
    /// How far above the floor a frame record can start.
    span: usize,
}

impl Window {
    #[inline(always)]
    pub fn word(self, address: usize) -> Option<usize> {
        self.pair(address).map(|[word, _]| word)
    }

    #[inline(always)]
    pub fn frame_record(self, address: usize) -> Option<Caller> {
        self.pair(address).map(Caller::from_frame_record)
    }

    #[inline(always)]
    fn pair(self, address: usize) -> Option<[usize; 2]> {
        if address.wrapping_sub(self.floor) > self.span {
            return None;
        }
        // SAFETY: the words lie between the stack pointer and the top of its stack.
        Some(unsafe { (address as *const [usize; 2]).read_unaligned() })
    }
}

/// The part of the thread's own stack that has been seen so far; all zeroes at first.
pub struct KnownStack {
    top: Cell<usize>,
    /// The length is set last, so that a signal handler never sees it without the top.
    length: Cell<usize>,
    is_complete: Cell<bool>,
}

// SAFETY: the slot is this module's, and all zeroes are its first value.
pub const KNOWN_STACK: ThreadLocal<KnownStack> = unsafe { ThreadLocal::new(Slot::KnownStack) };

/// Whether the thread is running on its own stack, and `address` is on that too.
pub fn is_on_own_stack(address: usize) -> bool {
    are_on_own_stack(stack_pointer(), address)
}

/// Whether both addresses are on the thread's own stack, rather than a fiber's or a signal stack.
pub fn are_on_own_stack(a: usize, b: usize) -> bool {
    [a, b].into_iter().all(|address| KNOWN_STACK.contains(address) || KNOWN_STACK.discover(address))
}

impl KnownStack {
    #[inline(always)]
    pub fn reader(&self) -> StackReader {
        let here = stack_pointer();
        let is_own_stack = self.contains(here) || self.discover(here);
        let readable_until =
            if is_own_stack { self.top.get() } else { here.next_multiple_of(PAGE) };
        StackReader { floor: here, readable_until, is_own_stack }
    }

    /// The stack from `floor` up, if that is in the known part. It must not be below the stack pointer.
    #[inline(always)]
    pub fn window_from(&self, floor: usize) -> Option<Window> {
        // This lets a floor pass that is a word or two below the known part, which saves a comparison.
        // Those words are just above the stack pointer, and so can be read.
        let span = self.top.get().wrapping_sub(FRAME_RECORD).wrapping_sub(floor);
        (span < self.length.get()).then_some(Window { floor, span })
    }

    #[inline(always)]
    fn contains(&self, address: usize) -> bool {
        self.top.get().wrapping_sub(address).wrapping_sub(1) < self.length.get()
    }

    /// Extends the known part down to `here`, if no unreadable page lies between.
    #[cold]
    fn discover(&self, here: usize) -> bool {
        if self.top.get() == 0 {
            let (range, is_complete) = match thread::stack() {
                Stack::Main(range) => (range, true),
                Stack::Below(top) => (top / PAGE * PAGE..top, false),
            };
            self.is_complete.set(true);
            self.top.set(range.end);
            compiler_fence(SeqCst);
            self.length.set(range.len());
            self.is_complete.set(is_complete);
        }
        let bottom = || self.top.get() - self.length.get();
        while !self.is_complete.get() && (1..LONGEST_SEARCH).contains(&bottom().wrapping_sub(here))
        {
            let page = bottom() - PAGE;
            if is_readable(page) {
                self.length.set(self.top.get() - page)
            } else {
                self.is_complete.set(true)
            }
        }
        self.contains(here)
    }
}
