//! Where a scan starts.
//!
//! Rather than list the places where a program can keep a pointer, this takes all memory that it can
//! have written, less what is known to be ours or dead. That covers the globals and thread-locals of
//! every module, fiber stacks, and the pools of allocators that we never see.

use std::ops::Range;

use super::dead_stacks;
use super::plan::{Roots, Search};
use super::stop_the_world::StoppedThread;
use crate::memory::{heap, shadow, thread_stacks};
use crate::sys::memory;
use crate::sys::memory_map::{self, Mapping};

/// Of larger shared memory, only the pages that this process has used are read.
const LARGEST_READ_IN_FULL: usize = 256 << 20;

/// Larger memory that cannot be read is taken for a mere reservation.
const LARGEST_INACCESSIBLE: usize = 1 << 30;

pub fn words(
    roots: Roots,
    threads: &[StoppedThread],
    search: Search,
) -> impl Iterator<Item = usize> {
    let registers = threads.iter().flat_map(|thread| &thread.state.registers).copied();
    let in_kernel =
        (search == Search::Thorough).then(memory_map::words_held_by_kernel).unwrap_or_default();
    let registers = registers.filter(move |_| roots.registers);
    registers.chain(thread_stacks::waiting_arguments()).chain(in_kernel)
}

pub fn memory(
    roots: Roots,
    threads: &[StoppedThread],
    mappings: &[Mapping],
    mut left_out: Vec<Range<usize>>,
    search: Search,
) -> Vec<Range<usize>> {
    // After the listing, which may itself have made the private heap grow.
    left_out.extend(memory::isolated_ranges());
    left_out.extend(shadow_ranges(mappings, search));
    left_out.extend(heap::address_space());
    left_out.extend(dead_stacks::ranges(roots, threads, mappings));
    for thread in threads {
        let (stack, lowest) = (thread.signal_stack.clone(), thread.state.stack_pointer);
        let is_in_use = roots.stacks && stack.contains(&lowest);
        left_out.push(if is_in_use { stack.start..lowest } else { stack });
        left_out.push(thread.runtime_data.clone());
    }
    let is_unlocked = |mapping: &Mapping| {
        search == Search::Thorough
            && mapping.is_inaccessible
            && mapping.range.len() <= LARGEST_INACCESSIBLE
    };
    let candidates = mappings.iter().filter(|it| it.may_hold_pointers || is_unlocked(it));
    for mapping in candidates.clone().filter(|mapping| mapping.is_shared_memory) {
        if mapping.range.len() <= LARGEST_READ_IN_FULL {
            memory::touch_resident(mapping.range.clone());
        }
    }
    subtract(candidates.map(|mapping| mapping.range.clone()), left_out)
}

/// A mapping at a fixed address can replace a part of the shadow, and so split it.
fn shadow_ranges(mappings: &[Mapping], search: Search) -> Vec<Range<usize>> {
    let whole = shadow::whole();
    let is_split = mappings.iter().any(|it| whole.start < it.range.end && it.range.end < whole.end);
    let parts = (search == Search::Thorough && is_split).then(|| memory_map::sparse_ranges().ok());
    let Some(parts) = parts.flatten() else { return vec![whole] };
    parts.into_iter().map(|part| part.start.max(whole.start)..part.end.min(whole.end)).collect()
}

/// Cuts the holes out of the ranges. `ranges` are disjoint and ascending; the holes are in any
/// order, and may overlap. Neighbours are joined, as an unaligned pointer can lie across them.
fn subtract(
    ranges: impl Iterator<Item = Range<usize>>,
    mut holes: Vec<Range<usize>>,
) -> Vec<Range<usize>> {
    holes.retain(|hole| !hole.is_empty());
    holes.sort_unstable_by_key(|hole| hole.start);
    let mut holes = holes.into_iter().peekable();
    let (mut rest, mut done_until) = (Vec::new(), 0);
    for range in ranges {
        done_until = done_until.max(range.start);
        while let Some(hole) = holes.next_if(|hole| hole.start < range.end) {
            rest.push(done_until..hole.start);
            done_until = done_until.max(hole.end);
        }
        rest.push(done_until..range.end);
    }
    rest.retain(|range| !range.is_empty());
    rest.dedup_by(|next, last| {
        let is_neighbour = last.end == next.start;
        if is_neighbour {
            last.end = next.end;
        }
        is_neighbour
    });
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_may_nest_overlap_and_span_ranges() {
        let ranges = [10..20, 20..30, 40..50, 60..70, 80..90];
        let holes = vec![45..65, 12..14, 0..5, 46..47, 18..22, 21..23, 27..27, 80..90];
        assert_eq!(subtract(ranges.into_iter(), holes), [10..12, 14..18, 23..30, 40..45, 65..70]);
    }

    #[test]
    fn neighbours_are_joined() {
        assert_eq!(subtract([1..2, 2..3, 3..4, 5..6].into_iter(), Vec::new()), [1..4, 5..6]);
    }
}
