//! Where the runtime's own boxes and vectors live, apart from the heap that it serves.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use dlmalloc::{Allocator, Dlmalloc};

use crate::lock::{Lock, RawLock};
use crate::os::memory::{PAGE, Pages};

struct Kernel {
    next_piece: Cell<usize>,
}

/// Each piece has its own margins, and a place in a short table, so pieces are large and double.
const SMALLEST_PIECE: usize = 8 << 20;

// SAFETY: `alloc` returns fresh zeroed pages, which stay mapped.
unsafe impl Allocator for Kernel {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let length = size.max(self.next_piece.get());
        self.next_piece.set(length.saturating_mul(2));
        // Under a tight limit there must still be room to say so.
        let pages = Pages::isolated(length).or_else(|_| Pages::new(size));
        pages.map_or((std::ptr::null_mut(), 0, 0), |pages| (pages.start as _, pages.length, 0))
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        std::ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

struct PrivateHeap(Lock<Dlmalloc<Kernel>>);

#[cfg_attr(not(test), global_allocator)]
static HEAP: PrivateHeap = PrivateHeap(Lock::new(Dlmalloc::new_with_allocator(Kernel {
    next_piece: Cell::new(SMALLEST_PIECE),
})));

// SAFETY: each method hands its own contract on to dlmalloc, under the lock.
unsafe impl GlobalAlloc for PrivateHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.0.with(|heap| unsafe { heap.malloc(layout.size(), layout.align()) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        self.0.with(|heap| unsafe { heap.free(block, layout.size(), layout.align()) });
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        self.0.with(|heap| unsafe { heap.realloc(block, layout.size(), layout.align(), size) })
    }
}

pub fn lock() -> &'static RawLock {
    HEAP.0.raw()
}
