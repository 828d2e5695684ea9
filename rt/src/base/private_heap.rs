//! Where the runtime's own boxes and vectors live, apart from the heap that it serves.
//!
//! It has two halves, each with its own lock. Code that runs with signals deferred allocates from the
//! second, so a signal handler can use that one whatever it has interrupted. Other code is spared the
//! system calls.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::LazyLock;

use dlmalloc::{Allocator, Dlmalloc};

use crate::base::lock::{Lock, RawLock};
use crate::sys::geometry::address_bits;
use crate::sys::memory::{PAGE, Pages};
use crate::sys::signal;

/// Address space for a lifetime. The program may later lower its limits or use up its mappings, and
/// `free` and reports must still work.
fn half_length() -> usize {
    (64 << 30).min(1 << (address_bits() - 6))
}

static SPACE: LazyLock<Option<[Pages; 2]>> =
    LazyLock::new(|| Some(Pages::isolated(2 * half_length()).ok()?.split_at(half_length()).into()));

struct Kernel {
    half: usize,
    is_spent: Cell<bool>,
}

// SAFETY: `alloc` returns fresh zeroed pages, which stay mapped.
unsafe impl Allocator for Kernel {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let pages = match *SPACE {
            Some(halves) => {
                (size <= half_length() && !self.is_spent.replace(true)).then(|| halves[self.half])
            }
            // Under a tight limit on address space, there must still be memory with which to report
            // that.
            None => Pages::new(size).ok(),
        };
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

type Half = Dlmalloc<Kernel>;

const fn half(half: usize) -> Lock<Half> {
    Lock::new(Dlmalloc::new_with_allocator(Kernel { half, is_spent: Cell::new(false) }))
}

static ORDINARY: Lock<Half> = half(0);
static DEFERRING: Lock<Half> = half(1);

pub fn ordinary_lock() -> &'static RawLock {
    ORDINARY.raw()
}

pub fn deferring_lock() -> &'static RawLock {
    DEFERRING.raw()
}

fn with_half_holding<R>(block: *mut u8, body: impl FnOnce(&mut Half) -> R) -> R {
    if SPACE.is_some_and(|[_, second]| second.range().contains(&(block as usize))) {
        DEFERRING.with_signals_deferred(body)
    } else {
        ORDINARY.with(body)
    }
}

struct PrivateHeap;

#[cfg_attr(not(test), global_allocator)]
static HEAP: PrivateHeap = PrivateHeap;

// SAFETY: each method hands its own contract on to dlmalloc, under the lock.
unsafe impl GlobalAlloc for PrivateHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let half = if signal::are_deferred() && SPACE.is_some() { &DEFERRING } else { &ORDINARY };
        // SAFETY: the caller keeps the contract of `alloc`, which is dlmalloc's too.
        half.with(|half| unsafe { half.malloc(layout.size(), layout.align()) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from this half, with this layout.
        with_half_holding(block, |half| unsafe { half.free(block, layout.size(), layout.align()) });
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (old_size, alignment) = (layout.size(), layout.align());
        // SAFETY: the block came from this half, with this layout.
        with_half_holding(block, |half| unsafe { half.realloc(block, old_size, alignment, size) })
    }
}
