//! The stack that a thread is on, as fiber libraries announce it.

use std::cell::Cell;
use std::ops::Range;

use crate::sys::thread::own_stack;

/// All zeroes at first, which stands for the thread's own stack.
pub struct Fiber {
    current: Cell<(usize, usize)>,
    next: Cell<(usize, usize)>,
}

impl Fiber {
    pub fn announce(&self, stack: Range<usize>) {
        if self.current.get() == (0, 0) {
            let own = own_stack();
            self.current.set((own.start, own.end));
        }
        self.next.set((stack.start, stack.end));
    }

    pub fn was_announced(&self) -> bool {
        self.current.get() != (0, 0)
    }

    /// Returns the stack that was left.
    pub fn arrive(&self) -> Range<usize> {
        let (start, end) = self.current.replace(self.next.get());
        start..end
    }
}
