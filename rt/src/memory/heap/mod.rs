//! The allocator that checked programs use.
//!
//! Blocks up to 256 KB are slots of a size class (`slot`, `pool`), which threads take and return in
//! batches (`cache`). Larger ones are mappings of their own (`large`). Released blocks wait in the
//! `quarantine`, mostly without their memory (`stretch`). Nothing that the allocator trusts
//! is stored where the program can overwrite it.
//!
//! Signal handlers allocate, though they should not. The pools are too busy to defer signals for, so
//! a call that finds its thread holding a lock goes round them and the caches: its block is a mapping,
//! and its release goes straight to the quarantine. Those locks are held with signals deferred.

mod archive;
mod block;
mod cache;
mod chunk_map;
mod churn;
mod class;
mod freed_shadow;
mod huge_pages;
mod large;
mod load;
mod lookups;
mod marks;
mod new_block;
mod pool;
mod quarantine;
mod region;
mod released_pages;
mod slot;
mod slot_set;
mod spare;
mod spare_stretches;
mod stretch;
#[cfg(test)]
mod tests;
mod total;
#[cfg(test)]
mod validator;

pub use block::{Block, Family, LeakPolicy, Request, State};

pub use class::MIN_ALIGNMENT;
pub use marks::{Cursor, Marks, Reachability};

use std::ops::Range;

use crate::base::depot::BacktraceId;
use crate::base::lock::{self, RawLock};
use crate::base::settings;
use crate::memory::{header, ranges};
use crate::sys::signal::with_signals_deferred;
use cache::{Cache, THREAD_CACHE};
use class::Class;
use load::Load;
use slot::Slot;
use slot_set::Group;
use total::Change;

/// The fast path makes blocks up to this size, all of which are zeroed.
pub const LARGEST_ON_FAST_PATH: usize = new_block::LARGEST_CLEARED;

/// What a new block must hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Any,
    Zeroes,
}

pub fn map() -> std::io::Result<()> {
    region::choose_span();
    freed_shadow::map();
    let tables =
        [chunk_map::map, slot::map_tables, archive::map, stretch::map, spare_stretches::map];
    tables.into_iter().try_for_each(|map| map())?;
    region::map()
}

#[inline(always)]
pub fn allocate(request: Request, contents: Contents) -> Option<usize> {
    let change = Change::begin();
    let start = match Class::fitting(request.size, request.alignment.unwrap_or(0)) {
        Some(class) if !lock::any_held() => {
            allocate_in(churn::sort(class, request.backtrace), request, contents)
        }
        _ => large::allocate(request),
    };
    let start = start.or_else(|| allocate_when_scarce(request, contents));
    change.end(start.map_or(0, |_| request.size), 0);
    start
}

#[inline(always)]
fn allocate_in(class: Class, request: Request, contents: Contents) -> Option<usize> {
    let slot = THREAD_CACHE.with(
        #[inline(always)]
        move |cache| cache.take(class),
    )?;
    // Zeroing would bring in pages that the program may never touch.
    let needs_zeroing = contents == Contents::Zeroes
        && request.size > new_block::LARGEST_CLEARED
        && !slot.is_pristine();
    let start = slot.occupy(request, 0);
    if needs_zeroing {
        // SAFETY: the block is new and has this size.
        unsafe { std::ptr::write_bytes(start as *mut u8, 0, request.size) };
    }
    Some(start)
}

/// A class that has filled its region borrows the slots of larger ones.
///
/// A program that has released enough must get its block, even if a use after free then goes unseen.
#[cold]
#[inline(never)]
fn allocate_when_scarce(request: Request, contents: Contents) -> Option<usize> {
    if lock::any_held() {
        return None;
    }
    let class = Class::fitting(request.size, request.alignment.unwrap_or(0));
    let anywhere = || {
        let mut classes = class.into_iter().flat_map(Class::and_larger);
        let in_slot = classes.find_map(|class| allocate_in(class, request, contents));
        in_slot.or_else(|| large::allocate(request))
    };
    anywhere().or_else(|| {
        discard_spares();
        // An absurd size is no reason to forget what was released.
        if class.is_none() && !large::would_fit_without_released(request.size) {
            return None;
        }
        empty_quarantine();
        anywhere()
    })
}

fn discard_spares() {
    spare::unmap_all();
    spare_stretches::discard(usize::MAX);
}

fn empty_quarantine() {
    THREAD_CACHE.with(Cache::hand_in_released);
    quarantine::evict_all();
}

/// Gives back the memory that released blocks hold. A later use of one may go unseen.
pub fn purge() {
    if !lock::any_held() {
        empty_quarantine();
        discard_spares();
    }
}

/// The fast path of [`allocate`], which takes no lock. `None` means that nothing was done.
#[inline(always)]
pub fn allocate_fast(request: Request, filler: u64) -> Option<usize> {
    let class = Class::fitting(request.size, request.alignment.unwrap_or(0))?;
    let slot = THREAD_CACHE.with_own(
        #[inline(always)]
        move |cache| cache.take_fast(churn::sort(class, request.backtrace)),
    )?;
    Some(slot.occupy(request, filler))
}

/// Releases the live block that starts at `address`, if there is one and `is_allowed` agrees.
#[inline(always)]
pub fn release(
    address: usize,
    backtrace: BacktraceId,
    is_allowed: impl FnOnce(&Block) -> bool,
) -> bool {
    let (change, mut size) = (Change::begin(), 0);
    let is_released = release_uncounted(address, backtrace, |block| {
        size = block.request.size;
        is_allowed(block)
    });
    change.end(0, if is_released { size } else { 0 });
    is_released
}

#[inline(always)]
fn release_uncounted(
    address: usize,
    backtrace: BacktraceId,
    is_allowed: impl FnOnce(&Block) -> bool,
) -> bool {
    let Some(slot) = Slot::containing(address) else {
        return release_large(address, backtrace, is_allowed);
    };
    let block = slot.live_block().filter(|block| block.start == address && is_allowed(block));
    let Some(block) = block.filter(|_| slot.claim()) else { return false };
    slot::mark_released(&block, backtrace);
    if lock::any_held() {
        release_past_cache(slot, block.request.size);
    } else {
        THREAD_CACHE.with(
            #[inline(always)]
            move |cache| cache.quarantine(slot, block.request.size),
        );
    }
    true
}

#[inline(never)]
fn release_large(
    address: usize,
    backtrace: BacktraceId,
    is_allowed: impl FnOnce(&Block) -> bool,
) -> bool {
    with_signals_deferred(|| {
        let Some((mut mapping, block)) = large::mark_released(address, backtrace, is_allowed)
        else {
            return false;
        };
        if settings::get().quarantine.bytes == 0 {
            large::unmap(mapping);
        } else {
            let load = large::strip(&mut mapping, &block);
            quarantine::admit_mapping(mapping, load);
        }
        true
    })
}

#[cold]
#[inline(never)]
fn release_past_cache(Slot { class, index, .. }: Slot, size: usize) {
    let groups = [Group::of(index)];
    quarantine::admit_slots([(class, &groups[..])].into_iter(), Load::of_slot(class, size));
}

/// The fast path of [`release`], which takes no lock. `None` means that nothing was done.
#[inline(always)]
pub fn release_fast(
    address: usize,
    backtrace: impl FnOnce() -> Option<BacktraceId>,
    is_allowed: impl FnOnce(&Block) -> bool,
) -> Option<()> {
    let slot = Slot::for_plain_block(address)?;
    // The walk comes next, while few values are live, and these lines arrive meanwhile.
    slot.prefetch_with(header::address_of(address));
    let backtrace = backtrace()?;
    let block = Block { start: address, ..slot.plain_live_block()? };
    if !is_allowed(&block) {
        return None;
    }
    THREAD_CACHE.with_own(
        #[inline(always)]
        move |cache| {
            cache.quarantine_fast(slot, block.request.size)?;
            // Until the cache is put back, not even a signal handler can hand the slot on.
            slot::mark_released(&block, backtrace);
            Some(())
        },
    )
}

/// The live block that starts at `address`, if it is small and its call named no alignment. This is the
/// fast path of [`block_holding`].
#[inline(always)]
pub fn usual_block_at(address: usize) -> Option<Block> {
    Slot::for_plain_block(address)?.plain_live_block()
}

/// The block, live or released, whose slot or mapping holds `address`.
#[inline]
pub fn block_holding(address: usize) -> Option<Block> {
    match Slot::containing(address) {
        Some(slot) => slot.block(),
        None => large::block_holding(address),
    }
}

/// Like [`block_holding`], for callers that hold no lock and may ask too often to afford system
/// calls.
pub fn block_holding_for_check(address: usize) -> Option<Block> {
    Slot::containing(address).map_or_else(|| lookups::large_block_holding(address), Slot::block)
}

/// Like [`block_holding`], but it finds no large block, and so takes no lock.
#[inline]
pub fn small_block_holding(address: usize) -> Option<Block> {
    Slot::containing(address)?.block()
}

/// The bounds of the live block, of any size, that holds `address` or ends there.
///
/// It takes no lock, makes no call and never faults. A block that another thread is releasing may
/// still be found.
#[inline(always)]
pub fn live_block_holding(address: usize) -> Option<Range<usize>> {
    // A block can end where the next slot starts, and none starts there itself.
    let block = match Slot::containing(address.wrapping_sub(1)) {
        Some(slot) => slot.live_range()?,
        None => chunk_map::candidate(address)?,
    };
    (block.start <= address && address <= block.end).then_some(block)
}

/// Blocks that other threads make meanwhile may be missed.
pub fn live_blocks() -> impl Iterator<Item = Block> {
    let slots = Class::all()
        .flat_map(|class| (0..pool::slots_used(class)).map(move |index| Slot::new(class, index)));
    let large = large::blocks().into_iter().filter(|block| block.state == State::Live);
    slots.filter_map(Slot::live_block).chain(large)
}

/// The sum of the live blocks' sizes.
pub fn live_bytes() -> usize {
    total::get(|| live_blocks().map(|block| block.request.size).sum())
}

/// The bytes of all slots and mappings, whether or not they are in use or in memory.
pub fn mapped_bytes() -> usize {
    let slots = Class::all().map(|class| pool::slots_used(class) as usize * class.slot_size());
    slots.chain(large::ranges().iter().map(Range::len)).sum()
}

/// Changes where the live block at `address` is said to have been allocated.
pub fn set_allocation_backtrace(address: usize, backtrace: BacktraceId) {
    match Slot::containing(address) {
        Some(slot) => slot.set_allocation_backtrace(backtrace),
        None => large::update_request(address, |request| request.backtrace = backtrace),
    }
}

/// Narrows what a scan may do about the block at or around `address`.
pub fn restrict_leak_policy(address: usize, leak_policy: LeakPolicy) {
    match Slot::containing(address) {
        Some(slot) => slot.restrict_leak_policy(leak_policy),
        None => large::update_leak_policy(address, |old| old.max(leak_policy)),
    }
}

/// Undoes [`LeakPolicy::OnlyReport`].
pub fn allow_release(address: usize) {
    match Slot::containing(address) {
        Some(slot) => slot.allow_release(),
        None => large::update_leak_policy(address, |old| {
            if old == LeakPolicy::Ignore { old } else { LeakPolicy::ReportOrRelease }
        }),
    }
}

/// All the ranges in which blocks can be.
pub fn address_space() -> impl Iterator<Item = Range<usize>> {
    large::ranges().into_iter().chain(spare::ranges()).chain([region::all()])
}

/// The block that a bad access to `address` most likely meant.
pub fn block_near(address: usize) -> Option<Block> {
    let Some(slot) = Slot::containing(address) else {
        return lookups::large_block_holding(address);
    };
    let candidates = slot.with_neighbours().filter_map(Slot::block);
    // A redzone lies between two blocks. A live one is the likelier target, then the closer one.
    candidates.min_by_key(|block| {
        let range = block.range();
        (!range.contains(&address), block.state != State::Live, ranges::distance(&range, address))
    })
}

/// Hands back what the calling thread has cached. Call it when the thread exits.
pub fn retire_thread_cache() {
    THREAD_CACHE.retire();
}

pub fn locks() -> impl Iterator<Item = &'static RawLock> {
    [cache::shared_lock()].into_iter().chain(pool::locks()).chain([lookups::lock()])
}

pub fn deferring_locks() -> [&'static RawLock; 4] {
    [quarantine::lock(), large::lock(), spare::lock(), spare_stretches::lock()]
}
