//! Where the runtime's own boxes and vectors live, apart from the heap that it serves.

use std::alloc::{GlobalAlloc, Layout};

use dlmalloc::{Allocator, Dlmalloc};

use crate::lock::{Lock, RawLock};
use crate::os::memory::{PAGE, Pages};

struct Kernel;

// SAFETY: `alloc` returns fresh zeroed pages, and the heap frees only what it got from there.
unsafe impl Allocator for Kernel {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        Pages::new(size).map_or((std::ptr::null_mut(), 0, 0), |pages| (pages.start as _, size, 0))
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        std::ptr::null_mut()
    }

    fn free_part(&self, start: *mut u8, old_size: usize, new_size: usize) -> bool {
        self.free(start.wrapping_add(new_size), old_size - new_size)
    }

    fn free(&self, start: *mut u8, length: usize) -> bool {
        Pages { start: start as usize, length }.unmap();
        true
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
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
static HEAP: PrivateHeap = PrivateHeap(Lock::new(Dlmalloc::new_with_allocator(Kernel)));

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
