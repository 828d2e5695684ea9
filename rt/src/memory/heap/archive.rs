//! Numbers the distinct histories of released blocks: how each was allocated, and where it was released.
//!
//! Blocks that are released in bulk have few among them, so two bytes can stand for the twelve.

use std::num::NonZeroU16;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use crate::base::depot::mix;
use crate::sys::memory::Pages;

/// A search gives up after this many entries, which bounds its cost once the table is crowded.
const MOST_PROBES: u16 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct History {
    /// The slot's record, which is not zero.
    pub record: u64,
    /// The word from the block's header.
    pub released_at: u32,
}

/// An entry is written once. Whoever publishes its number orders that with its readers.
struct Entry {
    record: AtomicU64,
    released_at: AtomicU32,
}

type Entries = [Entry; 1 << u16::BITS];

static ENTRIES: AtomicPtr<Entries> = AtomicPtr::new(std::ptr::null_mut());

pub fn map() -> std::io::Result<()> {
    ENTRIES.store(Pages::isolated(size_of::<Entries>())?.start as _, Relaxed);
    Ok(())
}

#[inline(always)]
fn entry(number: NonZeroU16) -> &'static Entry {
    // SAFETY: a block, and so a history, exists only after `map`. Zeroes are a valid entry.
    unsafe { &(*ENTRIES.load(Relaxed))[usize::from(number.get())] }
}

#[inline(always)]
pub fn get(number: NonZeroU16) -> History {
    let Entry { record, released_at } = entry(number);
    History { record: record.load(Relaxed), released_at: released_at.load(Relaxed) }
}

/// The history's number, unless there is no room for it. Only one thread at a time may call this.
#[inline(always)]
pub fn intern(history: History) -> Option<NonZeroU16> {
    let hash = mix(mix(0, history.released_at as usize), history.record as usize);
    let first = (hash >> (usize::BITS - u16::BITS)) as u16;
    let mut numbers = (0..MOST_PROBES).filter_map(|step| NonZeroU16::new(first.wrapping_add(step)));
    numbers.find(|&number| {
        if get(number).record == 0 {
            entry(number).record.store(history.record, Relaxed);
            entry(number).released_at.store(history.released_at, Relaxed);
        }
        get(number) == history
    })
}
