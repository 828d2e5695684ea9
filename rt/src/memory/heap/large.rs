//! Blocks too large for a size class. Each is a mapping, with a page of redzone on either side.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::{GRANULE, Mark};

use super::load::Load;
use super::{Block, LeakPolicy, Request, State, chunk_map, freed_shadow, spare, spare_stretches};
use crate::base::depot::BacktraceId;
use crate::base::lock::{Lock, RawLock};
use crate::base::settings;
use crate::base::sync::AtomicUsize;
use crate::memory::{header, shadow};
use crate::sys::cpu::pinned;
use crate::sys::memory::{PAGE, Pages, page_size};
use crate::sys::signal::with_signals_deferred;

/// Of a block larger than the quarantine only this much is painted; the rest faults when touched.
const PAINTED_OF_OVERSIZED: usize = 1 << 20;

struct Mapping {
    pages: Pages,
    block: Block,
    is_borrowed: bool,
}

/// The large blocks, by the start of their mappings.
static MAPPINGS: Lock<BTreeMap<usize, Mapping>> = Lock::new(BTreeMap::new());

/// How often the mappings have changed. It is written under their lock, so a thread that knows of a
/// block has also seen the count that includes it.
static CHANGES: AtomicUsize = AtomicUsize::new(0);

pub fn changes() -> usize {
    CHANGES.load(Relaxed)
}

fn change<R>(body: impl FnOnce(&mut BTreeMap<usize, Mapping>) -> R) -> R {
    MAPPINGS.with_signals_deferred(|mappings| {
        CHANGES.store(changes() + 1, Relaxed);
        body(mappings)
    })
}

pub fn lock() -> &'static RawLock {
    MAPPINGS.raw()
}

/// The mapping of a block that was released. Its addresses stay taken until [`unmap`].
pub struct Released {
    pages: Pages,
    shadow: Option<freed_shadow::Shared>,
}

#[inline(never)]
pub fn allocate(request: Request) -> Option<usize> {
    with_signals_deferred(|| map(request))
}

fn map(request: Request) -> Option<usize> {
    let page = page_size();
    let alignment = request.alignment.unwrap_or(page).max(page);
    let length = request.size.checked_next_multiple_of(page)?.checked_add(alignment + page)?;
    let length = length.max(chunk_map::CHUNK);
    let borrowed = spare::borrow(length);
    let (pages, is_borrowed) = (borrowed.or_else(|| Pages::new(length).ok())?, borrowed.is_some());
    if !is_borrowed {
        // Spare memory must not add to the program's peak.
        spare_stretches::discard(length);
    }
    let start = pinned((pages.start + page).next_multiple_of(alignment));
    let block = Block { start, request, state: State::Live };

    // The address range may have been poisoned by its last owner.
    freed_shadow::clear(pages.range());
    shadow::paint_mark(start - page..start, Mark::HeapRedzone);
    let end = block.range().end;
    shadow::paint_mark(end / page * page..end.next_multiple_of(page) + page, Mark::HeapRedzone);
    shadow::paint_object((end / page * page).max(start)..end);
    shadow::paint_object_end(block.range());
    header::write(start, request.size, Mark::IntactHeader);
    chunk_map::insert(pages, block.range());
    change(|mappings| mappings.insert(pages.start, Mapping { pages, block, is_borrowed }));
    Some(start)
}

fn holding(mappings: &mut BTreeMap<usize, Mapping>, address: usize) -> Option<&mut Mapping> {
    let (_, mapping) = mappings.range_mut(..=address).next_back()?;
    mapping.pages.range().contains(&address).then_some(mapping)
}

#[inline(never)]
pub fn block_holding(address: usize) -> Option<Block> {
    MAPPINGS
        .with_signals_deferred(|mappings| holding(mappings, address).map(|mapping| mapping.block))
}

/// The mapping that holds `address` and its block, or else the gap between mappings that does.
pub fn stretch_around(address: usize) -> (Range<usize>, Option<Block>) {
    MAPPINGS.with_signals_deferred(|mappings| match mappings.range(..=address).next_back() {
        Some((_, Mapping { pages, block, .. })) if pages.range().contains(&address) => {
            (pages.range(), Some(*block))
        }
        before => {
            let start = before.map_or(0, |(_, mapping)| mapping.pages.range().end);
            (start..mappings.range(address..).next().map_or(usize::MAX, |(&end, _)| end), None)
        }
    })
}

/// Whether the system has what emptying the quarantine would leave a block of this size short of.
pub fn would_fit_without_released(size: usize) -> bool {
    let released = MAPPINGS.with_signals_deferred(|mappings| {
        let released = mappings.values().filter(|mapping| mapping.block.state != State::Live);
        released.map(|mapping| mapping.pages.length).sum()
    });
    size <= released || Pages::new(size - released).map(Pages::unmap).is_ok()
}

pub fn blocks() -> Vec<Block> {
    MAPPINGS
        .with_signals_deferred(|mappings| mappings.values().map(|mapping| mapping.block).collect())
}

pub fn ranges() -> Vec<Range<usize>> {
    MAPPINGS.with_signals_deferred(|mappings| {
        mappings.values().map(|mapping| mapping.pages.range()).collect()
    })
}

pub fn update_leak_policy(address: usize, update: impl FnOnce(LeakPolicy) -> LeakPolicy) {
    update_request(address, |request| request.leak_policy = update(request.leak_policy));
}

pub fn update_request(address: usize, update: impl FnOnce(&mut Request)) {
    change(|mappings| {
        if let Some(Mapping { block, .. }) = holding(mappings, address) {
            update(&mut block.request);
        }
    });
}

/// The bytes of a released block that are painted as freed.
fn painted(block: &Block) -> usize {
    let (size, budget) = (block.request.size, settings::get().quarantine.bytes);
    if size <= budget { size } else { PAINTED_OF_OVERSIZED.min(budget) }
}

/// Puts the live block that starts at `address` on record as released, if `is_allowed` agrees.
pub fn mark_released(
    address: usize,
    backtrace: BacktraceId,
    is_allowed: impl FnOnce(&Block) -> bool,
) -> Option<(Released, Block)> {
    change(|mappings| {
        let Mapping { pages, block, .. } = holding(mappings, address)?;
        if !(block.is_live_at(address) && is_allowed(block)) {
            return None;
        }
        block.state = State::Released(backtrace);
        chunk_map::remove(*pages);
        Some((Released { pages: *pages, shadow: None }, *block))
    })
}

/// Poisons a released block and takes its memory away. Returns what it counts for in the quarantine.
pub fn strip(released: &mut Released, block: &Block) -> Load {
    let (pages, painted_end) = (released.pages, block.start + painted(block));
    released.shadow = freed_shadow::paint(header::address_of(block.start)..painted_end);
    spare::strip(pages);
    if painted_end < block.range().end {
        // If the kernel refuses, later uses of the rest merely go unseen.
        let _ = pages
            .part(painted_end / page_size() * page_size()..pages.range().end)
            .make_inaccessible();
    }
    load_of(block)
}

/// A released mapping may keep its shadow, and about two pages of the kernel's and our records.
fn load_of(block: &Block) -> Load {
    Load { sizes: painted(block), held: painted(block) / GRANULE + 2 * PAGE }
}

#[inline(never)]
pub fn unmap(released: Released) {
    if let Some(Mapping { pages, is_borrowed, .. }) =
        change(|mappings| mappings.remove(&released.pages.start))
    {
        // Addresses whose shadow cannot be cleared must never get another use.
        if released.shadow.is_none_or(freed_shadow::Shared::end) {
            freed_shadow::clear(pages.range());
            pages.unmap();
        }
        if is_borrowed {
            spare::end_loan();
        }
    }
}

#[cfg(test)]
pub use audit::audit;

#[cfg(test)]
mod audit {
    use super::super::validator::{check_block_shadow, check_vacant_shadow};
    use super::*;

    impl Released {
        pub fn start(&self) -> usize {
            self.pages.start
        }

        pub fn load(&self) -> Load {
            load_of(&block_holding(self.start()).expect("a mapping on record"))
        }
    }

    /// `waiting` is what the quarantine holds.
    pub fn audit(mut waiting: Vec<usize>) {
        waiting.sort();
        MAPPINGS.with(|mappings| {
            for (&key, Mapping { pages, block, .. }) in &*mappings {
                let (start, end) = (block.start, block.range().end);
                let around = start - page_size()..end.next_multiple_of(page_size()) + page_size();
                assert!(key == pages.start && key <= around.start);
                assert!(around.end <= pages.range().end);
                check_block_shadow(block, painted(block));
                check_vacant_shadow(around.start..header::address_of(start));
                check_vacant_shadow(end.next_multiple_of(GRANULE)..around.end);
            }
            let released = mappings.values().filter(|mapping| mapping.block.state != State::Live);
            assert_eq!(Vec::from_iter(released.map(|mapping| mapping.pages.start)), waiting);
            spare::audit(mappings.values().filter(|mapping| mapping.is_borrowed).count());
        });
    }
}
