//! The storage that a container holds beyond its elements, as its annotations tell of it.
//!
//! Only the granules that change hands are marked or cleared, so an annotation takes time in
//! proportion to the change. The shadow can only say that a granule's first bytes are good. So the bytes
//! before the first element in its granule stay good, and so does a last granule in which a neighbour
//! has good bytes.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, decode_distance, encode_distance};

use crate::memory::shadow::{self, cell, end_of_memory};
use crate::memory::{poison, stack_poison};

/// Growth leaves the earlier distances too short. Those within this many bytes are made exact each
/// time, and the rest only when the end passes a multiple of it, which keeps a `push_back` cheap.
const NEAR: usize = 8 * GRANULE;

fn granule_of(address: usize) -> usize {
    address - address % GRANULE
}

/// Whether the elements lie in the storage, and neither ends before it starts.
#[inline]
pub fn is_in_order(storage: &Range<usize>, elements: &Range<usize>) -> bool {
    [storage.start, elements.start, elements.end, storage.end, end_of_memory()].is_sorted()
}

/// The elements were `old`, and now are `new`. Both are [in order](is_in_order).
#[inline]
pub fn annotate(storage: Range<usize>, old: Range<usize>, new: Range<usize>) {
    if !old.is_empty() && (new.start > old.start || new.end < old.end) {
        vacate(&storage, &old, &new);
    }
    if old.is_empty() {
        return occupy(new.clone(), &new);
    }
    occupy(new.start.max(old.end)..new.end, &new);
    occupy(new.start..new.end.min(old.start), &new);
}

#[inline(never)]
fn vacate(storage: &Range<usize>, old: &Range<usize>, new: &Range<usize>) {
    // A container starts out full. Its frame may later be left without running its destructor.
    if old == storage {
        stack_poison::note(storage.clone());
    }
    let first = granule_of(old.start).max(storage.start);
    if new.is_empty() {
        return poison::poison_spare(first..old.end, storage.end, storage.start);
    }
    let front = granule_of(new.start);
    poison::poison_spare(first..old.end.min(front), front, storage.start);
    poison::poison_spare(first.max(new.end)..old.end, storage.end, storage.start);
}

#[inline]
fn occupy(added: Range<usize>, elements: &Range<usize>) {
    if added.is_empty() {
        return;
    }
    poison::unpoison(added.start, added.len());
    let (last, first) = if added.end < elements.end {
        // Growth at the front joins the distances that the older elements have.
        (granule_of(added.end), added.start)
    } else {
        let reach = if added.start / NEAR == added.end / NEAR { NEAR } else { MAX_DISTANCE + NEAR };
        (granule_of(added.start), added.start.saturating_sub(reach).max(elements.start))
    };
    lengthen_distances(first, last, elements.end);
}

/// Extends the distances from `first` up to the granule at `last` by what that one vouches for, though
/// not past `end`. It stops at poison inside an element.
#[inline]
fn lengthen_distances(first: usize, last: usize, end: usize) {
    let good_until = (last + decode_distance(shadow::byte(last))).min(end);
    for at in (first.div_ceil(GRANULE)..last / GRANULE).rev().map(|granule| granule * GRANULE) {
        let byte = shadow::byte(at);
        if decode_distance(byte) < GRANULE {
            return;
        }
        cell(at).store(byte.min(encode_distance(good_until - at)), Relaxed);
    }
}

fn is_good(address: usize) -> bool {
    address % GRANULE < decode_distance(shadow::byte(address))
}

/// The first byte whose shadow is not what an annotation of these elements would have left. It looks
/// only near the four bounds, so that a container can afford to ask after each change.
pub fn first_wrong_byte(storage: Range<usize>, elements: Range<usize>) -> Option<usize> {
    const MARGIN: usize = 4 * GRANULE;
    let shares_last_granule = !storage.end.is_multiple_of(GRANULE) && is_good(storage.end);
    let spare_end = if shares_last_granule { granule_of(storage.end) } else { storage.end };
    let (front_end, back_start) = if elements.is_empty() {
        (storage.start, storage.start)
    } else {
        (granule_of(elements.start), elements.end)
    };
    let parts =
        [(storage.start..front_end, false), (elements, true), (back_start..spare_end, false)];
    parts.into_iter().find_map(|(Range { start, end }, must_be_good)| {
        let head_end = end.min(start + MARGIN);
        let tail = end.saturating_sub(MARGIN).max(head_end)..end;
        (start..head_end).chain(tail).find(|&at| is_good(at) != must_be_good)
    })
}

/// Gives the storage at `target` the annotations of `source`, which it may overlap.
pub fn copy(source: Range<usize>, target: usize) {
    let storage = target..target + source.len();
    // Each granule is read whole before it is written, in the order in which `memmove` would go.
    let copy_granule = |granule: usize| {
        let part = (granule * GRANULE).max(target)..((granule + 1) * GRANULE).min(storage.end);
        let last_good = part.clone().rfind(|at| is_good(at - target + source.start));
        let good_until = last_good.map_or(part.start, |at| at + 1);
        poison::poison_spare(good_until..part.end, part.end, target);
        poison::unpoison(part.start, good_until - part.start);
    };
    let granules = target / GRANULE..storage.end.div_ceil(GRANULE);
    stack_poison::note(storage.clone());
    if target < source.start {
        granules.for_each(copy_granule);
    } else if target > source.start {
        granules.rev().for_each(copy_granule);
    }
}

#[cfg(test)]
mod tests {
    use coretrace_abi::shadow::Mark;
    use proptest::prelude::*;

    use super::*;
    use crate::sys::memory::Pages;

    const SIZE: usize = 800;

    fn arena() -> usize {
        crate::lifecycle::startup::ensure_memory();
        Pages::sparse(8192).unwrap().start + 4096
    }

    fn paint(start: usize, size: usize) {
        shadow::paint_mark(start..start + 2 * SIZE, Mark::HeapRedzone);
        shadow::paint_object(start..start + size);
    }

    fn has_no_distance_too_long(range: Range<usize>) -> bool {
        let mut next_bad = range.end;
        range.rev().all(|at| {
            next_bad = if is_good(at) { next_bad } else { at };
            at % GRANULE != 0 || at + decode_distance(shadow::byte(at)) <= next_bad
        })
    }

    #[test]
    fn any_changes_leave_the_elements_and_neighbours_good_and_the_rest_bad() {
        let block = arena();
        let bound = || prop_oneof![0..24usize, 0..SIZE];
        let changes = prop::collection::vec((any::<bool>(), bound(), bound()), 1..8);
        proptest!(|(lead in 0..20usize, size in bound(), trail in 0..3usize, changes in changes)| {
            let storage = block + lead..block + lead + size;
            paint(block, lead + size + trail);
            let mut old = storage.clone();
            for (is_double_ended, a, b) in changes {
                let [a, b] = [if is_double_ended { a } else { 0 }, b].map(|n| storage.start + n % (size + 1));
                let new = a.min(b)..a.max(b);
                annotate(storage.clone(), old, new.clone());
                let neighbours = (block..storage.start).chain(storage.end..storage.end + trail);
                prop_assert!(neighbours.chain(new.clone()).all(is_good));
                prop_assert!(!(new.end..granule_of(storage.end)).any(is_good));
                prop_assert!(!(storage.start..granule_of(new.start)).any(is_good));
                prop_assert_eq!(first_wrong_byte(storage.clone(), new.clone()), None);
                prop_assert!(has_no_distance_too_long(block..block + 2 * SIZE));
                old = new;
            }
        });
    }

    #[test]
    fn growth_in_small_steps_leaves_long_distances_and_keeps_poison_in_an_element() {
        let block = arena();
        paint(block, SIZE);
        annotate(block..block + SIZE, block..block + SIZE, block..block + 16);
        poison::poison(block + 8, 8, Mark::UserPoison);
        for end in block + 17..=block + SIZE {
            annotate(block..block + SIZE, block..end - 1, block..end);
            assert_eq!(shadow::first_bad_byte(block, SIZE), Some(block + 8));
            assert_eq!(shadow::first_bad_byte(block + 16, 2 * SIZE), Some(end));
            for at in (block + 16..end).step_by(GRANULE) {
                let least = (end - at).min(MAX_DISTANCE).saturating_sub(NEAR);
                assert!(decode_distance(shadow::byte(at)) >= least);
            }
        }
    }

    #[test]
    fn a_copy_makes_no_good_byte_bad_and_is_exact_between_like_alignments() {
        let block = arena();
        proptest!(|(from in 0..100usize, to in 0..100usize, size in 0..100usize, used in 0..100usize)| {
            paint(block, SIZE);
            let (source, target, used) = (block + from..block + from + size, block + to, used.min(size));
            annotate(source.clone(), source.clone(), source.start..source.start + used);
            let outside = (block..target).chain(target + size..block + SIZE);
            let good_outside: Vec<_> = outside.filter(|&at| is_good(at)).collect();
            copy(source, target);
            prop_assert!((target..target + used).chain(good_outside).all(is_good));
            prop_assert!(has_no_distance_too_long(block..block + 2 * SIZE));
            if from % GRANULE == to % GRANULE {
                prop_assert!(!(target + used..granule_of(target + size)).any(is_good));
            }
        });
    }
}
