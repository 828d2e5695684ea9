//! Slots, and the records that describe them.
//!
//! Each size class has a region of address space that the kernel placed, and an array of records
//! elsewhere, so an address leads to its record by arithmetic alone.
//!
//! ```text
//! slot:  | redzone, size | block … | redzone |
//!        0       8       16
//! ```
//!
//! All of a free slot's shadow is marks, so taking and releasing one paints only the block.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use coretrace_abi::shadow::Mark;

use super::class::{self, Class, HEADER};
use super::{Block, Care, Family, MIN_ALIGNMENT, Request, State};
use crate::cpu::{pinned, prefetch};
use crate::os::memory::{HUGE_PAGE, PAGE, Pages};
use crate::trace::TraceId;
use crate::{object, shadow};

/// 32 GB for each class.
const REGION_BITS: u32 = 35;
const RECORDS_PER_CLASS: usize = 1 << (REGION_BITS - 5);

/// Until [`map`], a value that puts every real address outside the regions.
static REGIONS: AtomicUsize = AtomicUsize::new(1 << 63);
static RECORDS: AtomicUsize = AtomicUsize::new(0);

pub fn map() -> std::io::Result<()> {
    let regions = Pages::reserve((class::COUNT << REGION_BITS) + HUGE_PAGE)?;
    let records = Pages::isolated(class::COUNT * RECORDS_PER_CLASS * size_of::<Record>())?;
    RECORDS.store(records.start, Relaxed);
    // Release: whoever finds an address inside the regions also finds the records.
    REGIONS.store(regions.start.next_multiple_of(HUGE_PAGE), Release);
    Ok(())
}

pub fn regions() -> Range<usize> {
    let start = REGIONS.load(Relaxed);
    start..start + (class::COUNT << REGION_BITS)
}

pub fn region(class: Class) -> Pages {
    Pages {
        start: REGIONS.load(Relaxed) + (class.index() << REGION_BITS),
        length: 1 << REGION_BITS,
    }
}

/// Gives back the whole pages that these free slots and their records cover. The shadow stays.
pub fn discard(class: Class, slots: Range<u32>) {
    let [first, end] = [slots.start, slots.end].map(|index| Slot { class, index });
    let record = |slot: Slot| std::ptr::from_ref(slot.record()) as usize;
    for range in [first.address()..end.address(), record(first)..record(end)] {
        let start = range.start.next_multiple_of(PAGE);
        let length = (range.end / PAGE * PAGE).saturating_sub(start);
        if length > 0 {
            Pages { start, length }.discard();
        }
    }
}

struct Record {
    summary: AtomicU64,
    allocated_at: AtomicU32,
    released_at: AtomicU32,
}

pub const RECORD_SIZE: usize = size_of::<Record>();
const _: () = assert!(RECORD_SIZE == 16);

/// The fields of [`Record::summary`], which is zero in a slot that was never used. They share a word
/// so that one exchange decides which of two racing releases is the double free.
mod summary {
    pub const LIVE: u64 = 1 << 0;
    pub const USED: u64 = 1 << 1;
    pub const BY_USER: u64 = 1 << 2;
    pub const CARE_SHIFT: u32 = 4;
    pub const FAMILY_SHIFT: u32 = 8;
    /// One more than the logarithm of the alignment that the call named, or zero.
    pub const ALIGNMENT_SHIFT: u32 = 16;
    pub const SIZE_SHIFT: u32 = 32;
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub class: Class,
    pub index: u32,
}

impl Slot {
    #[inline(always)]
    pub fn containing(address: usize) -> Option<Slot> {
        let offset = address.wrapping_sub(REGIONS.load(Acquire));
        let class = Class::new(offset >> REGION_BITS)?;
        Some(Slot { class, index: class.slots_in(offset % (1 << REGION_BITS)) })
    }

    pub fn with_neighbours(self) -> impl Iterator<Item = Slot> {
        let last = (self.index + 1).min(RECORDS_PER_CLASS as u32 - 1);
        (self.index.saturating_sub(1)..=last).map(move |index| Slot { index, ..self })
    }

    #[inline(always)]
    fn address(self) -> usize {
        region(self.class).start + self.index as usize * self.class.slot_size()
    }

    #[inline(always)]
    fn record(self) -> &'static Record {
        let position = self.class.index() * RECORDS_PER_CLASS + self.index as usize;
        // SAFETY: a slot exists only after `map`, and lies in its region. Zeroes are a valid record.
        unsafe { &*(RECORDS.load(Relaxed) as *const Record).add(position) }
    }

    #[inline(always)]
    fn block_start(self, alignment: Option<usize>) -> usize {
        let mask = alignment.unwrap_or(MIN_ALIGNMENT) - 1;
        (self.address() + HEADER + mask) & !mask
    }

    /// A slot that comes out of the quarantine has long left the caches.
    #[inline(always)]
    pub fn prefetch(self) {
        prefetch(self.address());
        prefetch(shadow::address_of(self.address()));
        prefetch(std::ptr::from_ref(self.record()) as usize);
    }

    /// Puts a block in this free slot, and returns its start.
    #[inline(always)]
    pub fn occupy(self, request: Request) -> usize {
        // A scan that stops this thread once the block is live must find its address.
        let start = pinned(self.block_start(request.alignment));
        object::write_header(start, request.size, Mark::IntactHeader);
        shadow::paint_object(start..start + request.size);

        let alignment = request.alignment.map_or(0, |alignment| alignment.ilog2() + 1);
        let summary = summary::LIVE
            | summary::USED
            | if request.by_user { summary::BY_USER } else { 0 }
            | (request.care as u64) << summary::CARE_SHIFT
            | (request.family as u64) << summary::FAMILY_SHIFT
            | u64::from(alignment) << summary::ALIGNMENT_SHIFT
            | (request.size as u64) << summary::SIZE_SHIFT;
        let record = self.record();
        record.allocated_at.store(request.trace.0, Relaxed);
        // Release: whoever reads the summary also finds the trace.
        record.summary.store(summary, Release);
        start
    }

    #[inline(always)]
    pub fn block(self) -> Option<Block> {
        self.decode(self.record().summary.load(Acquire))
    }

    pub fn restrict(self, care: Care) {
        self.record().summary.fetch_or((care as u64) << summary::CARE_SHIFT, Relaxed);
    }

    pub fn allow_release(self) {
        self.record()
            .summary
            .fetch_and(!((Care::OnlyReport as u64) << summary::CARE_SHIFT), Relaxed);
    }

    #[inline(always)]
    fn decode(self, summary: u64) -> Option<Block> {
        if summary & summary::USED == 0 {
            return None;
        }
        let record = self.record();
        let request = Request {
            size: (summary >> summary::SIZE_SHIFT) as usize,
            alignment: ((summary >> summary::ALIGNMENT_SHIFT) as u8).checked_sub(1).map(|n| 1 << n),
            family: match (summary >> summary::FAMILY_SHIFT) as u8 {
                0 => Family::Malloc,
                1 => Family::New,
                _ => Family::NewArray,
            },
            by_user: summary & summary::BY_USER != 0,
            care: match summary >> summary::CARE_SHIFT & 0b11 {
                0 => Care::ReportOrRelease,
                1 => Care::OnlyReport,
                _ => Care::Ignore,
            },
            trace: TraceId(record.allocated_at.load(Relaxed)),
        };
        let state = match summary & summary::LIVE {
            0 => State::Released(TraceId(record.released_at.load(Relaxed))),
            _ => State::Live,
        };
        Some(Block { start: self.block_start(request.alignment), request, state })
    }

    /// Releases the block if `is_releasable` agrees. It stays on record until the slot is reused.
    #[inline(always)]
    pub fn vacate(self, trace: TraceId, is_releasable: impl FnOnce(&Block) -> bool) -> bool {
        let record = self.record();
        let summary = record.summary.load(Acquire);
        let Some(block) = self.decode(summary).filter(is_releasable) else { return false };
        if record.summary.fetch_and(!summary::LIVE, Relaxed) & summary::LIVE == 0 {
            return false;
        }
        record.released_at.store(trace.0, Relaxed);
        shadow::paint_mark(object::header_of(block.start)..block.range().end, Mark::Freed);
        true
    }
}
