//! Who must hear of each allocation and release. One test keeps the fast paths clear of them all.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

#[derive(Clone, Copy)]
pub enum Watcher {
    Tracer = 1,
    /// The program's malloc and free hooks.
    Hooks = 2,
    /// The running total of the live blocks' sizes.
    Total = 4,
}

static ACTIVE: AtomicU8 = AtomicU8::new(0);

#[inline(always)]
pub fn any() -> bool {
    ACTIVE.load(Relaxed) != 0
}

impl Watcher {
    #[inline(always)]
    pub fn is_active(self) -> bool {
        ACTIVE.load(Relaxed) & self as u8 != 0
    }

    pub fn set_active(self, is_active: bool) {
        if is_active {
            ACTIVE.fetch_or(self as u8, SeqCst);
        } else {
            ACTIVE.fetch_and(!(self as u8), SeqCst);
        }
    }
}
