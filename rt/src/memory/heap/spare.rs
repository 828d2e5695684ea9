//! The pages of released large blocks, kept for the next ones.
//!
//! Moving a page to another address and zeroing it takes a tenth of the time that the kernel takes to
//! free one and fault in another. The released block keeps its addresses, with nothing behind them.

use std::ops::Range;

use crate::base::lock::{Lock, RawLock};
use crate::base::settings;
use crate::sys::memory::Pages;

/// The spare pages may amount to this fraction of the quarantine's budget, and to this many
/// mappings.
pub const SHARE_OF_BUDGET: usize = 8;
const MOST_KEPT: usize = 16;

/// Fewer pages than this are not worth the system calls.
const SMALLEST: usize = 128 << 10;

/// The kernel merges neighbouring fresh mappings but not moved ones, and a process can have only some
/// 65,000. The quarantine alone holds up to a thousand.
const MOST_LENT: usize = 4096;

struct Spares {
    /// The spare mappings, oldest first. Every page is in memory, so that zeroing them adds none.
    kept: Vec<Pages>,
    lent: usize,
}

static SPARES: Lock<Spares> = Lock::new(Spares { kept: Vec::new(), lent: 0 });

pub fn lock() -> &'static RawLock {
    SPARES.raw()
}

pub fn ranges() -> Vec<Range<usize>> {
    SPARES.with_signals_deferred(|spares| spares.kept.iter().map(|pages| pages.range()).collect())
}

/// Takes the memory out of a released block's whole mapping, and keeps it if it is worth having.
pub fn strip(mapping: Pages) {
    let limit = settings::get().quarantine.bytes / SHARE_OF_BUDGET;
    let used = if mapping.length <= limit { mapping.resident_prefix() } else { 0 };
    // Under the lock, so that no scan takes the moved pages for the program's.
    if used < SMALLEST || !SPARES.with_signals_deferred(|spares| spares.keep(mapping, used, limit))
    {
        mapping.discard();
    }
}

/// A mapping of this length. It is zeroed as a fresh one is, so that no stale pointer hides a leak.
pub fn borrow(length: usize) -> Option<Pages> {
    let (pages, stale) = SPARES.with_signals_deferred(|spares| spares.lend(length))?;
    pages.split_at(stale).0.fill(0);
    Some(pages)
}

pub fn unmap_all() {
    SPARES.with_signals_deferred(|spares| spares.kept.drain(..).for_each(Pages::unmap));
}

/// A mapping that came from [`borrow`] is being unmapped.
pub fn end_loan() {
    SPARES.with_signals_deferred(|spares| spares.lent -= 1);
}

impl Spares {
    /// Moves the pages out of the mapping, and says whether that worked. If the program has
    /// protected, locked or replaced any of the block, the kernel no longer sees one mapping, and
    /// refuses. So a spare is always plain memory.
    fn keep(&mut self, mapping: Pages, used: usize, limit: usize) -> bool {
        let Some(moved) = mapping.move_out() else { return false };
        let (spare, rest) = moved.split_at(used);
        rest.unmap();
        self.kept.push(spare);
        while self.kept.len() > MOST_KEPT
            || self.kept.iter().map(|pages| pages.length).sum::<usize>() > limit
        {
            self.kept.remove(0).unmap();
        }
        true
    }

    /// A mapping of this length, and how many of its first bytes are still to be zeroed.
    fn lend(&mut self, length: usize) -> Option<(Pages, usize)> {
        // The one that covers most of it, and then the smallest.
        let fit = |pages: &Pages| (length.saturating_sub(pages.length), pages.length);
        let best = (0..self.kept.len()).min_by_key(|&index| fit(&self.kept[index]));
        let index = best.filter(|_| self.lent < MOST_LENT)?;
        let (part, rest) = self.kept[index].split_at(length.min(self.kept[index].length));
        let pages = if part.length < length { part.grown_to(length).ok()? } else { part };
        if rest.length >= SMALLEST {
            self.kept[index] = rest;
        } else {
            self.kept.remove(index);
            rest.unmap();
        }
        self.lent += 1;
        Some((pages, part.length))
    }
}

#[cfg(test)]
pub fn audit(borrowed: usize) {
    SPARES.with(|Spares { kept, lent }| {
        assert_eq!(*lent, borrowed);
        let bytes: usize = kept.iter().map(|pages| pages.length).sum();
        assert!(kept.len() <= MOST_KEPT && kept.iter().all(|pages| pages.length >= SMALLEST));
        assert!(bytes <= settings::get().quarantine.bytes / SHARE_OF_BUDGET);
    });
}
