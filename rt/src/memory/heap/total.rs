//! A running total of the live blocks' sizes, for programs that ask for it often.
//!
//! Keeping it costs the fast paths, so the first few answers come from walks of the heap. After that,
//! the first walk that no change overlaps gives the total its starting value.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::memory::watchers::Watcher;

const WALKS_BEFORE_COUNTING: usize = 16;

/// The sum of the counted changes, which may wrap, and how many of them have begun and ended.
static SUM: AtomicUsize = AtomicUsize::new(0);
static BEGUN: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

/// An allocation or release in progress.
pub struct Change {
    is_counted: bool,
}

impl Change {
    #[inline(always)]
    pub fn begin() -> Change {
        let is_counted = Watcher::Total.is_active();
        if is_counted {
            BEGUN.fetch_add(1, SeqCst);
        }
        Change { is_counted }
    }

    #[inline(always)]
    pub fn end(self, allocated: usize, released: usize) {
        if self.is_counted {
            SUM.fetch_add(allocated.wrapping_sub(released), SeqCst);
            ENDED.fetch_add(1, SeqCst);
        }
    }
}

/// `walk` adds up the sizes.
pub fn get(walk: impl FnOnce() -> usize) -> usize {
    static WALKS: AtomicUsize = AtomicUsize::new(0);
    static UNCOUNTED: OnceLock<usize> = OnceLock::new();
    if let Some(uncounted) = UNCOUNTED.get() {
        return (uncounted.wrapping_add(SUM.load(SeqCst)) as isize).max(0) as usize;
    }
    // Counting starts a whole call earlier, so that changes which missed its start are over.
    let (was_counting, ended, sum) =
        (Watcher::Total.is_active(), ENDED.load(SeqCst), SUM.load(SeqCst));
    if WALKS.fetch_add(1, Relaxed) == WALKS_BEFORE_COUNTING {
        Watcher::Total.set_active(true);
    }
    let total = walk();
    if was_counting && BEGUN.load(SeqCst) == ended {
        _ = UNCOUNTED.set(total.wrapping_sub(sum));
    }
    total
}
