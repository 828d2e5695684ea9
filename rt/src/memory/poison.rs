//! Memory that the program itself declares off limits, as pool allocators do.
//!
//! The shadow can only say that a granule's first bytes are good. Where that is too coarse, less is
//! poisoned and more is unpoisoned than was asked. The runtime's own marks are never changed.
//!
//! Threads may work on neighbouring ranges at once. Distances outside a range are only ever
//! shortened, atomically, and unpoisoning claims none that reaches past its own range.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, Mark, decode_distance, encode_distance};

use crate::base::lock;
use crate::memory::shadow::{self, cell, end_of_memory};
use crate::memory::{header, heap, real_stack};

/// The program has poisoned memory by hand.
const BY_HAND: u8 = 1;
const BY_CONTAINER: u8 = 2;
/// Some poison may lie where no release of a block ends it.
const OUTSIDE_HEAP: u8 = 4;

static USES: AtomicU8 = AtomicU8::new(0);

#[inline]
fn note(uses: u8) {
    if USES.load(Relaxed) & uses != uses {
        USES.fetch_or(uses, Relaxed);
    }
}

pub fn is_in_use() -> bool {
    USES.load(Relaxed) != 0
}

/// Whether a variable, a stack or a mapping may hold poison.
pub fn may_be_outside_heap() -> bool {
    USES.load(Relaxed) & OUTSIDE_HEAP != 0
}

/// The mark that keeps `bad` from being accessed, where it lies inside a live object. A granule that
/// is partly good has none of its own, so it takes the next one's.
pub fn mark_at(bad: usize) -> Mark {
    let next = || shadow::mark(bad + GRANULE).filter(|mark| mark.is_poison());
    let only_containers = USES.load(Relaxed) & (BY_HAND | BY_CONTAINER) == BY_CONTAINER;
    let likeliest = if only_containers { Mark::SpareCapacity } else { Mark::UserPoison };
    shadow::mark(bad).or_else(next).unwrap_or(likeliest)
}

fn granules(start: usize, size: usize) -> Option<(Range<usize>, usize)> {
    let end = start
        .checked_add(size)
        .filter(|&end| size > 0 && end <= end_of_memory() && !shadow::gap::is_wild(start))?;
    Some((start / GRANULE..end.div_ceil(GRANULE), end))
}

pub fn poison(start: usize, size: usize, mark: Mark) {
    let Some((granules, end)) = granules(start, size) else { return };
    if mark == Mark::UserPoison {
        note(BY_HAND | OUTSIDE_HEAP);
    }
    if let Some(bad) = mark_granules(granules, start..end, mark) {
        shorten_distances_to(bad, bad);
        distrust_size_of_block_holding(bad);
    }
}

/// Poisons the part of a container's storage that it has just vacated. Nothing from there up to
/// `spare_until` is in use, and no other thread annotates the storage, which starts at `storage`.
#[inline]
pub fn poison_spare(vacated: Range<usize>, spare_until: usize, storage: usize) {
    let size = vacated.end.saturating_sub(vacated.start);
    let Some((granules, _)) = granules(vacated.start, size) else { return };
    let Some(bad) = mark_granules(granules, vacated.start..spare_until, Mark::SpareCapacity) else {
        return;
    };
    shorten_distances_to(bad, storage);
    // Most storage is a whole block, whose header needs no search.
    let is_block = shadow::mark(header::address_of(storage)).is_some_and(Mark::is_header)
        && shadow::mark(storage.wrapping_sub(2 * GRANULE)) == Some(Mark::HeapRedzone);
    if is_block {
        distrust_size(storage);
    }
    let is_in_heap = is_block || distrust_size_of_block_holding(bad);
    note(if is_in_heap { BY_CONTAINER } else { BY_CONTAINER | OUTSIDE_HEAP });
}

/// Takes the bytes of `range` from each of the granules that has no good byte past it. Returns the first
/// byte that was taken.
#[inline]
fn mark_granules(granules: Range<usize>, range: Range<usize>, mark: Mark) -> Option<usize> {
    let mut first_bad = None;
    for at in granules.map(|granule| granule * GRANULE) {
        let good = decode_distance(shadow::byte(at)).min(GRANULE);
        let kept = range.start.saturating_sub(at);
        if kept < good && at + good <= range.end {
            cell(at).store(if kept > 0 { encode_distance(kept) } else { mark as u8 }, Relaxed);
            first_bad.get_or_insert(at + kept);
        }
    }
    first_bad
}

/// Says whether there was such a block.
fn distrust_size_of_block_holding(address: usize) -> bool {
    // A signal handler that interrupted the runtime may not take the lock on large blocks.
    let find =
        if lock::any_held() { heap::small_block_holding } else { heap::block_holding_for_check };
    find(address).inspect(|block| distrust_size(block.start)).is_some()
}

fn distrust_size(block: usize) {
    shadow::replace_mark(header::address_of(block), |mark| match mark {
        Mark::IntactHeader => Some(Mark::Header),
        Mark::IntactShiftedHeader => Some(Mark::ShiftedHeader),
        _ => None,
    });
}

/// The granules from `own` on are the caller's alone, and so need no atomic change.
#[inline]
fn shorten_distances_to(bad: usize, own: usize) {
    let first = bad.saturating_sub(MAX_DISTANCE - 1).div_ceil(GRANULE);
    let first_own = own.div_ceil(GRANULE).clamp(first, bad / GRANULE);
    shadow::cap_distances(first_own * GRANULE, bad);
    for at in (first..first_own).rev().map(|granule| granule * GRANULE) {
        if decode_distance(shadow::byte(at)) < GRANULE {
            return;
        }
        if at + decode_distance(shadow::byte(at)) > bad {
            // Shorter distances, and marks, are larger bytes.
            cell(at).fetch_max(encode_distance(bad - at), Relaxed);
        }
    }
}

#[inline]
pub fn unpoison(start: usize, size: usize) {
    let Some((granules, mut good_until)) = granules(start, size) else { return };
    for at in granules.rev().map(|granule| granule * GRANULE) {
        let byte = shadow::byte(at);
        if Mark::from_byte(byte).is_some_and(|mark| !mark.is_poison()) {
            good_until = at;
        } else if decode_distance(byte) < (good_until - at).min(MAX_DISTANCE) {
            cell(at).store(encode_distance(good_until - at), Relaxed);
        }
    }
}

/// Call when pages get new contents. Poison from their last use must not outlive it, and
/// nor must the marks of a fiber's frames.
pub fn forget(pages: Range<usize>) {
    shadow::gap::make_way_for(&pages);
    if (may_be_outside_heap() || real_stack::is_in_use()) && pages.end <= end_of_memory() {
        shadow::clear(pages.start.next_multiple_of(GRANULE).min(pages.end)..pages.end);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sys::memory::Pages;

    /// Aligned starts, as pools have, are exact; the model is one flag for each byte.
    #[test]
    fn a_pool_agrees_with_a_byte_by_byte_model() {
        const SIZE: usize = 1000;
        crate::lifecycle::startup::ensure_memory();
        let pool = Pages::sparse(8192).unwrap().start + 4096;
        shadow::paint_mark(pool..pool + 2 * SIZE, Mark::HeapRedzone);
        shadow::paint_object(pool..pool + SIZE);
        let (mut is_good, mut state) = (vec![true; SIZE], 1usize);
        let mut random = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % bound
        };
        for _ in 0..2000 {
            let start = random(SIZE / GRANULE) * GRANULE;
            let size = random(SIZE - start + 1);
            if random(2) == 0 {
                let size = size / GRANULE * GRANULE;
                poison(pool + start, size, Mark::UserPoison);
                is_good[start..start + size].fill(false);
            } else {
                unpoison(pool + start, size);
                is_good[start..start + size].fill(true);
            }
            for from in (0..20).map(|_| random(SIZE)) {
                let expected = (from..SIZE).find(|&at| !is_good[at]).unwrap_or(SIZE);
                assert_eq!(shadow::first_bad_byte(pool + from, 2 * SIZE), Some(pool + expected));
            }
        }
    }

    #[derive(Clone, Copy, PartialEq)]
    enum Byte {
        Good,
        Bad,
        /// The shadow is too coarse to promise either.
        Either,
    }

    fn is_good_by_own_granule(address: usize) -> bool {
        address % GRANULE < decode_distance(shadow::byte(address))
    }

    #[test]
    fn unaligned_calls_raise_no_false_alarm_and_leave_no_distance_too_long() {
        crate::lifecycle::startup::ensure_memory();
        let pool = Pages::sparse(8192).unwrap().start + 4096;
        let call = (any::<bool>(), 0..600usize, prop_oneof![0..20usize, 0..600usize]);
        proptest!(|(length in 1..600usize, calls in prop::collection::vec(call, 0..10))| {
            shadow::paint_mark(pool..pool + 1024, Mark::HeapRedzone);
            shadow::paint_object(pool..pool + length);
            let mut model = vec![Byte::Good; length];
            for (poisons, start, size) in calls {
                let (start, end) = (start % length, (start % length + size).min(length));
                let mut set = |range: Range<usize>, byte| range.for_each(|at| model[at] = byte);
                if poisons {
                    poison(pool + start, end - start, Mark::UserPoison);
                    set(start..end, Byte::Either);
                    set(start..end / GRANULE * GRANULE, Byte::Bad);
                } else if start < end {
                    unpoison(pool + start, end - start);
                    set(start / GRANULE * GRANULE..end, Byte::Good);
                }
            }
            let mut next_bad = pool + length;
            prop_assert!(!is_good_by_own_granule(next_bad));
            for (at, &byte) in (pool..pool + length).zip(&model).rev() {
                prop_assert!(byte == Byte::Either || is_good_by_own_granule(at) == (byte == Byte::Good));
                if !is_good_by_own_granule(at) {
                    next_bad = at;
                }
                prop_assert_eq!(shadow::first_bad_byte(at, 1024), Some(next_bad));
            }
        });
    }
}
