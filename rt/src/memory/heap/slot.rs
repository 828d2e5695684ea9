//! Slots, and the records that describe them.
//!
//! ```text
//! slot:  | redzone | released at | size | block … | redzone |
//!        0         4             8      16
//! ```
//!
//! Only reports read where a block was released, and they check what they find, so that need not
//! take space in the record.
//!
//! All of a free slot's shadow is marks, so taking and releasing one paints only the block.

use std::num::NonZeroU16;
use std::ops::Range;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::archive::{self, History};
use super::class::{self, Class, HEADER};
use super::region::{self, Table};
use super::{Block, Family, LeakPolicy, Request, State, new_block};
use crate::base::depot::BacktraceId;
use crate::base::sync::{AtomicU32, AtomicU64};
use crate::memory::{header, shadow};
use crate::sys::cpu::{pinned, prefetch, prefetch_to_write, take_lowest_bit_unlocked};
use crate::sys::memory::{Pages, page_size};
use crate::sys::thread;

static RECORDS: Table<Record> = Table::new();

/// Where the blocks with [`field::SAVED`] were released, as their headers had it.
static SAVED: Table<AtomicU32> = Table::new();

/// The number of each slot's latest archived history. It counts only while the slot has no record.
static ARCHIVED: Table<AtomicU16> = Table::new();

pub fn map_tables() -> std::io::Result<()> {
    RECORDS.map()?;
    SAVED.map()?;
    ARCHIVED.map()
}

pub fn record_address(class: Class, index: u32) -> usize {
    RECORDS.addresses(class, index..index).start
}

/// Gives back the whole pages that these free slots and their records cover. The shadow stays.
pub fn discard(class: Class, slots: Range<u32>) {
    let [start, end] = [slots.start, slots.end].map(|index| Slot::new(class, index).address());
    Pages::inside(start..end).discard();
    Pages::inside(SAVED.addresses(class, slots.clone())).discard();
    // A wide slot's record is a trifle beside it, and must go on saying that the slot was used.
    let records = Pages::inside(RECORDS.addresses(class, slots.clone()));
    if class.is_wide() || records.length == 0 {
        return;
    }
    Pages::inside(ARCHIVED.addresses(class, slots.clone())).discard();
    // An earlier block's history must not take the place of a record. Those pages hold four times as
    // many slots as a page of records, so some at either end remain.
    let at_either_end = slots.len().min(page_size() / size_of::<AtomicU16>()) as u32;
    let ends =
        (slots.start..slots.start + at_either_end).chain(slots.end - at_either_end..slots.end);
    for number in ends.map(|index| Slot::new(class, index).archived()) {
        if number.load(Relaxed) != 0 {
            number.store(0, Relaxed);
        }
    }
    records.discard();
}

/// Maps in the records for these new bytes of a region.
pub fn populate_records(class: Class, bytes: Range<usize>) {
    Pages::populate(
        RECORDS.addresses(class, class.slots_in(bytes.start)..class.slots_in(bytes.end)),
    );
}

/// Copies what reports need out of these quarantined slots, so that their memory can go. Returns whether
/// the archive took all of it, in which case their records are zero. Only one thread at a time may call
/// this.
pub fn set_aside(class: Class, slots: Range<u32>) -> bool {
    /// The headers have long left the caches.
    const PREFETCH_DISTANCE: u32 = 16;
    let (first, mut is_archived) = (Slot::new(class, slots.start), !class.is_wide());
    if is_archived {
        Pages::populate(ARCHIVED.addresses(class, slots.clone()));
    }
    for slot in slots.map(|index| first.sibling(index)) {
        prefetch(slot.sibling(slot.index + PREFETCH_DISTANCE).address());
        // Only a change of leak policy can race with this, and a released block needs none.
        let record = slot.record().load(Relaxed);
        if record & field::USED == 0 {
            continue;
        }
        let history = History { record, released_at: slot.released_at(record) };
        if let Some(number) = is_archived.then(|| archive::intern(history)).flatten() {
            // Release: whoever reads a word also finds what was written before it.
            slot.archived().store(number.get(), Release);
            slot.record().store(0, Release);
        } else {
            is_archived = false;
            slot.saved().store(history.released_at, Relaxed);
            slot.record().store(record | field::SAVED, Release);
        }
    }
    is_archived
}

/// The most that [`set_aside`] adds for each slot, given what it returned.
pub fn bytes_set_aside(is_archived: bool) -> usize {
    if is_archived { size_of::<AtomicU16>() } else { size_of::<AtomicU32>() }
}

/// A record is one word, so that one exchange decides which of two racing releases is the double
/// free. It is zero in a slot that was never used, or whose block is in the archive.
type Record = AtomicU64;

pub const RECORD_SIZE: usize = size_of::<Record>();

/// The fields of a [`Record`].
mod field {
    pub const LIVE: u64 = 1 << 0;
    pub const USED: u64 = 1 << 1;
    pub const BY_USER: u64 = 1 << 2;
    pub const LEAK_POLICY_SHIFT: u32 = 3;
    pub const FAMILY_SHIFT: u32 = 5;
    /// One more than the logarithm of the alignment that the call named, or zero.
    pub const ALIGNMENT_SHIFT: u32 = 7;
    pub const ALIGNMENT: u64 = 0b11111 << ALIGNMENT_SHIFT;
    /// The header has been copied by [`super::set_aside`], and may be gone.
    pub const SAVED: u64 = 1 << 12;
    pub const SIZE_SHIFT: u32 = 13;
    pub const BACKTRACE_SHIFT: u32 = 32;
}

const _: () = assert!(class::LARGEST < 1 << (field::BACKTRACE_SHIFT - field::SIZE_SHIFT));

/// Keeps the small numbers that a stray write may leave in a header from passing for backtraces.
const BACKTRACE_DISGUISE: u32 = 0x9e37_79b9;

#[derive(Clone, Copy)]
pub struct Slot {
    pub class: Class,
    pub index: u32,
    /// Where the class's slots and its records start.
    region: usize,
    records: *const Record,
}

impl Slot {
    #[inline(always)]
    pub fn new(class: Class, index: u32) -> Slot {
        Slot::in_region(region::start(class), class, index)
    }

    #[inline(always)]
    fn in_region(region: usize, class: Class, index: u32) -> Slot {
        Slot { class, index, region, records: RECORDS.of(class) }
    }

    #[inline(always)]
    pub fn containing(address: usize) -> Option<Slot> {
        let (class, offset) = region::locate(address)?;
        Some(Slot::in_region(address - offset, class, class.slots_in(offset)))
    }

    /// The slot in which a block whose call named no alignment would start at `address`.
    #[inline(always)]
    pub fn for_plain_block(address: usize) -> Option<Slot> {
        let start = address.wrapping_sub(HEADER);
        let (class, offset) = region::locate(start)?;
        Some(Slot::in_region(start - offset, class, class.slot_at(offset)?))
    }

    #[inline(always)]
    pub fn sibling(self, index: u32) -> Slot {
        Slot { index, ..self }
    }

    pub fn with_neighbours(self) -> impl Iterator<Item = Slot> {
        let last = (self.index + 1).min(region::most_slots() as u32 - 1);
        (self.index.saturating_sub(1)..=last).map(move |index| self.sibling(index))
    }

    #[inline(always)]
    fn address(self) -> usize {
        self.region + self.index as usize * self.class.slot_size()
    }

    #[inline(always)]
    fn record(self) -> &'static Record {
        // SAFETY: a slot exists only after `map`, and lies in its region. Zeroes are a valid record.
        unsafe { &*self.records.add(self.index as usize) }
    }

    fn saved(self) -> &'static AtomicU32 {
        // SAFETY: a slot exists only after `map`, and lies in its region. Zero is a valid entry.
        unsafe { &*SAVED.of(self.class).add(self.index as usize) }
    }

    #[inline(always)]
    fn archived(self) -> &'static AtomicU16 {
        // SAFETY: a slot exists only after `map`, and lies in its region. Zero is a valid entry.
        unsafe { &*ARCHIVED.of(self.class).add(self.index as usize) }
    }

    #[inline(always)]
    fn block_start(self, alignment: Option<usize>) -> usize {
        let mask = alignment.map_or(0, |alignment| alignment - 1);
        (self.address() + HEADER + mask) & !mask
    }

    /// A slot that comes out of the quarantine has long left the caches.
    #[inline(always)]
    pub fn prefetch(self) {
        self.prefetch_with(self.address());
    }

    /// Fetches at once the three lines that a change of state writes. `address` is near the header.
    #[inline(always)]
    pub fn prefetch_with(self, address: usize) {
        prefetch_to_write(std::ptr::from_ref(self.record()) as usize);
        prefetch_to_write(shadow::address_of(address));
        prefetch_to_write(address);
    }

    /// Puts a block in this free slot, and returns its start. A small one holds `filler` throughout.
    #[inline(always)]
    pub fn occupy(self, request: Request, filler: u64) -> usize {
        // A scan that stops this thread once the block is live must find its address.
        let start = pinned(self.block_start(request.alignment));
        // SAFETY: the slot is this thread's, and has room for the block.
        unsafe { new_block::prepare(start, request.size, filler) };

        let alignment = request.alignment.map_or(0, |alignment| alignment.ilog2() + 1);
        let record = field::LIVE
            | field::USED
            | if request.by_user { field::BY_USER } else { 0 }
            | (request.leak_policy as u64) << field::LEAK_POLICY_SHIFT
            | (request.family as u64) << field::FAMILY_SHIFT
            | u64::from(alignment) << field::ALIGNMENT_SHIFT
            | (request.size as u64) << field::SIZE_SHIFT
            | u64::from(request.backtrace.0) << field::BACKTRACE_SHIFT;
        // Release: whoever reads the record also finds the backtrace's frames.
        self.record().store(record, Release);
        start
    }

    /// Whether this free slot is known never to have held a block, and so is still all zeroes.
    #[inline(always)]
    pub fn is_pristine(self) -> bool {
        self.class.is_wide() && self.record().load(Relaxed) == 0
    }

    /// Reads only the record.
    #[inline(always)]
    pub fn live_block(self) -> Option<Block> {
        let record = self.record().load(Acquire);
        (record & field::LIVE != 0).then(|| self.decode(record))
    }

    /// The range of [`Slot::live_block`].
    #[inline(always)]
    pub fn live_range(self) -> Option<Range<usize>> {
        match self.plain_live_block() {
            Some(block) => Some(block.range()),
            None => self.live_block().map(|block| block.range()),
        }
    }

    /// Like [`Slot::live_block`], for a block whose call named no alignment, which takes less
    /// decoding.
    #[inline(always)]
    pub fn plain_live_block(self) -> Option<Block> {
        let record = self.record().load(Acquire);
        if record & (field::LIVE | field::ALIGNMENT) != field::LIVE {
            return None;
        }
        Some(self.decode(record & !field::ALIGNMENT))
    }

    #[inline(always)]
    pub fn block(self) -> Option<Block> {
        let record = self.record().load(Acquire);
        if record & field::LIVE != 0 {
            Some(self.decode(record))
        } else {
            self.released_block(record)
        }
    }

    #[cold]
    fn released_block(self, record: u64) -> Option<Block> {
        // The record is read again after the header, which may go at any moment once it is set aside.
        let in_header = (record & field::USED != 0).then(|| self.released_at(record));
        let now = self.record().load(Acquire);
        let History { record, released_at } = match in_header {
            Some(_) if now & field::SAVED != 0 => {
                History { record, released_at: self.released_at(now) }
            }
            Some(released_at) if now & field::USED != 0 => History { record, released_at },
            _ => archive::get(NonZeroU16::new(self.archived().load(Acquire))?),
        };
        let backtrace = BacktraceId::confirmed(released_at ^ BACKTRACE_DISGUISE);
        Some(Block { state: State::Released(backtrace), ..self.decode(record) })
    }

    /// The word that says where the block with this record was released.
    #[inline(always)]
    fn released_at(self, record: u64) -> u32 {
        let is_saved = record & field::SAVED != 0;
        if is_saved { self.saved() } else { released_at(self.decode(record).start) }.load(Acquire)
    }

    /// Where the slot's latest block was allocated.
    pub fn allocation_backtrace(self) -> BacktraceId {
        self.decode(self.record().load(Acquire)).request.backtrace
    }

    pub fn set_allocation_backtrace(self, backtrace: BacktraceId) {
        let change = self.allocation_backtrace().0 ^ backtrace.0;
        // Release: whoever reads the record also finds the backtrace's frames.
        self.record().fetch_xor(u64::from(change) << field::BACKTRACE_SHIFT, Release);
    }

    pub fn restrict_leak_policy(self, leak_policy: LeakPolicy) {
        self.record().fetch_or((leak_policy as u64) << field::LEAK_POLICY_SHIFT, Relaxed);
    }

    pub fn allow_release(self) {
        self.record()
            .fetch_and(!((LeakPolicy::OnlyReport as u64) << field::LEAK_POLICY_SHIFT), Relaxed);
    }

    /// The block as it was when live.
    #[inline(always)]
    fn decode(self, record: u64) -> Block {
        let alignment = (record & field::ALIGNMENT) >> field::ALIGNMENT_SHIFT;
        let request = Request {
            size: (record as u32 >> field::SIZE_SHIFT) as usize,
            alignment: alignment.checked_sub(1).map(|logarithm| 1 << logarithm),
            family: match record >> field::FAMILY_SHIFT & 0b11 {
                0 => Family::Malloc,
                1 => Family::New,
                2 => Family::NewArray,
                // SAFETY: only `occupy` writes this field.
                _ => unsafe { std::hint::unreachable_unchecked() },
            },
            by_user: record & field::BY_USER != 0,
            leak_policy: match record >> field::LEAK_POLICY_SHIFT & 0b11 {
                0 => LeakPolicy::ReportOrRelease,
                1 => LeakPolicy::OnlyReport,
                _ => LeakPolicy::Ignore,
            },
            backtrace: BacktraceId((record >> field::BACKTRACE_SHIFT) as u32),
        };
        Block { start: self.block_start(request.alignment), request, state: State::Live }
    }

    /// Ends the life of this slot's block, unless another thread just has. The block stays on record until
    /// the slot is reused. Whoever succeeds must call [`mark_released`] before it hands the slot on.
    #[inline(always)]
    pub fn claim(self) -> bool {
        const { assert!(field::LIVE == 1) };
        if thread::is_alone() {
            // SAFETY: the record is writable, and there is no other thread.
            unsafe { take_lowest_bit_unlocked(self.record().as_ptr()) }
        } else {
            self.record().fetch_and(!field::LIVE, Release) & field::LIVE != 0
        }
    }
}

#[inline(always)]
pub fn mark_released(block: &Block, backtrace: BacktraceId) {
    released_at(block.start).store(backtrace.0 ^ BACKTRACE_DISGUISE, Release);
    shadow::paint_freed_block(block.start, block.request.size);
}

/// The word that says where the block at `start` was released. The block must be in a slot.
#[inline(always)]
fn released_at(start: usize) -> &'static AtomicU32 {
    // SAFETY: the word is in the block's header, and a slot that was used stays accessible.
    unsafe { &*(header::address_of(start) as *const AtomicU32).sub(1) }
}
