//! The allocator that checked programs use.
//!
//! Blocks up to 256 KB are slots of a size class (`slot`, `pool`), which threads take and return in
//! batches (`cache`). Larger ones are mappings of their own (`large`). Released blocks wait in the
//! `quarantine`, mostly without their memory (`hollow`). Nothing that the allocator trusts is stored
//! where the program can overwrite it.

mod block;
mod cache;
mod churn;
mod class;
mod hollow;
mod large;
mod marks;
mod pool;
mod quarantine;
mod region;
mod slot;
mod slot_set;
mod spare;

pub use block::{Block, Care, Family, Request, State};
pub use cache::CacheSlot;
pub use marks::{Cursor, Marks, Reach};
pub use quarantine::Budget;
pub use slot::map;

use std::ops::Range;

use crate::lock::RawLock;
use crate::object;
use crate::thread::Thread;
use crate::trace::TraceId;
use class::Class;
use slot::Slot;

/// What `malloc` promises on x86-64.
pub const MIN_ALIGNMENT: usize = 16;

/// Painting a larger block takes a call.
pub const LARGEST_QUICK: usize = coretrace_abi::shadow::REACH;

#[inline(always)]
pub fn allocate(thread: &Thread, request: Request) -> Option<usize> {
    match Class::fitting(request.size, request.alignment.unwrap_or(0)) {
        Some(class) => Some(
            thread
                .cache
                .with(
                    #[inline(always)]
                    move |cache| cache.take(churn::sort(class, request.trace)),
                )?
                .occupy(request),
        ),
        None => large::allocate(request),
    }
}

/// [`allocate`] in the usual case, without a call. `None` means that nothing was done.
#[inline(always)]
pub fn allocate_quickly(thread: &Thread, request: Request) -> Option<usize> {
    let class = Class::fitting(request.size, request.alignment.unwrap_or(0))?;
    let slot = thread.cache.with_own(
        #[inline(always)]
        move |cache| cache.take_at_hand(churn::sort(class, request.trace)),
    )?;
    Some(slot.occupy(request))
}

/// Whether a new block of this size is already all zeroes.
pub fn comes_zeroed(size: usize) -> bool {
    Class::fitting(size, 0).is_none()
}

/// Releases the live block that starts at `address`, if there is one and `is_allowed` agrees.
#[inline(always)]
pub fn release(
    thread: &Thread,
    address: usize,
    trace: TraceId,
    is_allowed: impl FnOnce(&Block) -> bool,
) -> bool {
    let Some(slot) = Slot::containing(address) else {
        return large::release(address, trace, is_allowed);
    };
    let block = slot.live_block().filter(|block| block.start == address && is_allowed(block));
    let Some(block) = block.filter(|block| slot.vacate(block, trace)) else { return false };
    thread.cache.with(
        #[inline(always)]
        move |cache| cache.quarantine(slot, block.request.size),
    );
    true
}

/// [`release`] in the usual case, without a call. `None` means that nothing was done.
#[inline(always)]
pub fn release_quickly(
    thread: &Thread,
    address: usize,
    trace: impl FnOnce() -> Option<TraceId>,
    is_allowed: impl FnOnce(&Block) -> bool,
) -> Option<()> {
    let slot = Slot::containing(address)?;
    slot.prefetch_with(object::header_of(address));
    let block = slot.plain_live_block()?;
    if block.start != address || block.request.size > LARGEST_QUICK || !is_allowed(&block) {
        return None;
    }
    let (block, trace) = (Block { start: address, ..block }, trace()?);
    thread.cache.with_own(
        #[inline(always)]
        move |cache| {
            cache.quarantine_at_hand(
                slot,
                block.request.size,
                #[inline(always)]
                move || slot.vacate(&block, trace),
            )
        },
    )
}

/// The block, live or released, whose slot or mapping holds `address`.
#[inline]
pub fn block_holding(address: usize) -> Option<Block> {
    match Slot::containing(address) {
        Some(slot) => slot.block(),
        None => large::block_holding(address),
    }
}

/// The same without large blocks, and so without a lock.
#[inline]
pub fn small_block_holding(address: usize) -> Option<Block> {
    Slot::containing(address)?.block()
}

/// Blocks that other threads make meanwhile may be missed.
pub fn live_blocks() -> impl Iterator<Item = Block> {
    let slots = Class::all()
        .flat_map(|class| (0..pool::slots_used(class)).map(move |index| Slot::new(class, index)));
    let large = large::blocks().into_iter().filter(|block| block.state == State::Live);
    slots.filter_map(Slot::live_block).chain(large)
}

/// Narrows what a scan may do about the block at or around `address`.
pub fn restrict(address: usize, care: Care) {
    match Slot::containing(address) {
        Some(slot) => slot.restrict(care),
        None => large::update_care(address, |old| old.max(care)),
    }
}

/// Undoes [`Care::OnlyReport`].
pub fn allow_release(address: usize) {
    match Slot::containing(address) {
        Some(slot) => slot.allow_release(),
        None => large::update_care(address, |old| {
            if old == Care::Ignore { old } else { Care::ReportOrRelease }
        }),
    }
}

/// Everywhere that blocks can be.
pub fn address_space() -> impl Iterator<Item = Range<usize>> {
    large::ranges().into_iter().chain(spare::ranges()).chain([region::all()])
}

/// The block that a bad access to `address` most likely meant.
pub fn block_near(address: usize) -> Option<Block> {
    let Some(slot) = Slot::containing(address) else { return large::block_holding(address) };
    let candidates = slot.with_neighbours().filter_map(Slot::block);
    // A redzone lies between two blocks. A live one is the likelier target, then the closer one.
    candidates.min_by_key(|block| {
        let range = block.range();
        (!range.contains(&address), block.state != State::Live, object::distance(&range, address))
    })
}

pub fn locks() -> impl Iterator<Item = &'static RawLock> {
    [cache::shared_lock(), quarantine::lock(), large::lock(), spare::lock()]
        .into_iter()
        .chain(pool::locks())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::with_thread;
    use crate::shadow::first_bad_byte;

    fn request(size: usize, alignment: Option<usize>) -> Request {
        Request {
            size,
            alignment,
            family: Family::Malloc,
            by_user: true,
            care: Care::ReportOrRelease,
            trace: TraceId::EMPTY,
        }
    }

    #[test]
    fn blocks_are_aligned_exactly_addressable_and_released_once() {
        crate::startup::ensure_memory();
        let sizes = (0..300).chain([4095, 4096, 100_001, 260_000, 262_144, 3_000_003]);
        for size in sizes {
            for alignment in [None, Some(64), Some(4096), Some(1 << 21)] {
                with_thread(|thread| {
                    let start = allocate(thread, request(size, alignment)).unwrap();
                    assert_eq!(start % alignment.unwrap_or(MIN_ALIGNMENT), 0);
                    assert_eq!(first_bad_byte(start, size + 1), Some(start + size));
                    assert_eq!(first_bad_byte(start - 1, 1), Some(start - 1));
                    assert_eq!(block_near(start + size).unwrap().range(), start..start + size);

                    let release = |address| release(thread, address, TraceId::EMPTY, |_| true);
                    assert!(!release(start + 8));
                    assert!(release(start));
                    assert!(!release(start));
                    assert_eq!(first_bad_byte(start, 1), Some(start));
                });
            }
        }
    }

    #[test]
    fn impossible_sizes_fail() {
        crate::startup::ensure_memory();
        for size in [usize::MAX, usize::MAX - 4096, 1 << 60] {
            assert_eq!(with_thread(|thread| allocate(thread, request(size, None))), None);
        }
    }
}
