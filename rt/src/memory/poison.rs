//! Memory that the program itself declares off limits, as pool allocators do.
//!
//! The shadow can only say that a granule's first bytes are good. Where that is too coarse, less is
//! poisoned and more is unpoisoned than was asked. The runtime's own marks are never changed.
//!
//! Threads may work on neighbouring ranges at once. Distances outside a range are only ever
//! shortened, atomically, and unpoisoning claims none that reaches past its own range.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, Mark, decode_distance, encode_distance};

use crate::base::lock;
use crate::memory::shadow::{self, END_OF_MEMORY, cell};
use crate::memory::{header, heap, real_stack};

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

pub fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

fn granules(start: usize, size: usize) -> Option<(Range<usize>, usize)> {
    let end = start.checked_add(size).filter(|&end| size > 0 && end <= END_OF_MEMORY)?;
    Some((start / GRANULE..end.div_ceil(GRANULE), end))
}

pub fn poison(start: usize, size: usize, mark: Mark) {
    let Some((granules, end)) = granules(start, size) else { return };
    if mark == Mark::UserPoison && !IS_IN_USE.load(Relaxed) {
        IS_IN_USE.store(true, Relaxed);
    }
    let mut first_bad = None;
    for at in granules.map(|granule| granule * GRANULE) {
        let good = decode_distance(shadow::byte(at)).min(GRANULE);
        let kept = start.saturating_sub(at);
        if kept < good && at + good <= end {
            cell(at).store(if kept > 0 { encode_distance(kept) } else { mark as u8 }, Relaxed);
            first_bad.get_or_insert(at + kept);
        }
    }
    if let Some(bad) = first_bad {
        shorten_distances_to(bad);
        distrust_size_of_block_holding(bad);
    }
}

fn distrust_size_of_block_holding(address: usize) {
    // A signal handler that interrupted the runtime may not take the lock on large blocks.
    let find =
        if lock::any_held() { heap::small_block_holding } else { heap::block_holding_for_check };
    if let Some(block) = find(address) {
        shadow::replace_mark(header::address_of(block.start), |mark| match mark {
            Mark::IntactHeader => Some(Mark::Header),
            Mark::IntactShiftedHeader => Some(Mark::ShiftedHeader),
            _ => None,
        });
    }
}

fn shorten_distances_to(bad: usize) {
    let before = (bad.saturating_sub(MAX_DISTANCE).div_ceil(GRANULE)..bad / GRANULE).rev();
    for at in before.map(|granule| granule * GRANULE) {
        if decode_distance(shadow::byte(at)) < GRANULE {
            return;
        }
        if at + decode_distance(shadow::byte(at)) > bad {
            // Shorter distances, and marks, are larger bytes.
            cell(at).fetch_max(encode_distance(bad - at), Relaxed);
        }
    }
}

pub fn unpoison(start: usize, size: usize) {
    let Some((granules, mut good_until)) = granules(start, size) else { return };
    for at in granules.rev().map(|granule| granule * GRANULE) {
        let byte = shadow::byte(at);
        if Mark::from_byte(byte).is_some_and(|mark| mark != Mark::UserPoison) {
            good_until = at;
        } else if decode_distance(byte) < (good_until - at).min(MAX_DISTANCE) {
            cell(at).store(encode_distance(good_until - at), Relaxed);
        }
    }
}

/// Call when pages get new contents. Poison from their last use must not outlive it, and
/// nor must the marks of a fiber's frames.
pub fn forget(pages: Range<usize>) {
    if (is_in_use() || real_stack::is_in_use()) && pages.end <= END_OF_MEMORY {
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
