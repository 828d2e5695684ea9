//! Leads from an address to the live large block around it, without a lock.
//!
//! The address space is cut into chunks. Each boundary between two has an entry, for the block whose
//! mapping covers it. No mapping is shorter than a chunk, so the one that holds an address covers the
//! boundary before that address or the one after.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::base::sync;
use crate::sys::geometry::address_bits;
use crate::sys::memory::Pages;

pub const CHUNK: usize = 64 << 10;

/// A block's bounds. `end` is zero if there is no live block.
struct Entry {
    start: sync::AtomicUsize,
    end: sync::AtomicUsize,
}

static ENTRIES: AtomicPtr<Entry> = AtomicPtr::new(std::ptr::null_mut());

/// This is zero until [`map`].
static CHUNKS: AtomicUsize = AtomicUsize::new(0);

pub fn map() -> std::io::Result<()> {
    let chunks = (1 << address_bits()) / CHUNK;
    ENTRIES.store(Pages::isolated((chunks + 1) * size_of::<Entry>())?.start as _, Relaxed);
    CHUNKS.store(chunks, Release);
    Ok(())
}

/// The entries for the boundaries before and after the chunk.
#[inline(always)]
fn around(chunk: usize) -> Option<&'static [Entry; 2]> {
    // SAFETY: the table has an entry more than there are chunks, and zeroes are a valid one.
    (chunk < CHUNKS.load(Acquire)).then(|| unsafe { &*ENTRIES.load(Relaxed).add(chunk).cast() })
}

fn covered_by(mapping: Pages) -> impl Iterator<Item = &'static Entry> {
    debug_assert!(mapping.length >= CHUNK);
    let chunks = mapping.start.div_ceil(CHUNK)..mapping.range().end.div_ceil(CHUNK);
    chunks.filter_map(around).map(|[before, _]| before)
}

pub fn insert(mapping: Pages, block: Range<usize>) {
    for entry in covered_by(mapping) {
        entry.start.store(block.start, Relaxed);
        // Release: whoever reads this end does not pair it with an earlier block's start.
        entry.end.store(block.end, Release);
    }
}

pub fn remove(mapping: Pages) {
    covered_by(mapping).for_each(|entry| entry.end.store(0, Relaxed));
}

/// The one live large block that can hold `address` or end there. The caller must test that it does.
#[inline(always)]
pub fn candidate(address: usize) -> Option<Range<usize>> {
    let [before, after] = around(address / CHUNK)?;
    let bounds = |entry: &Entry| {
        let end = entry.end.load(Acquire);
        (address <= end && end != 0).then(|| entry.start.load(Relaxed)..end)
    };
    bounds(before).or_else(|| bounds(after))
}
