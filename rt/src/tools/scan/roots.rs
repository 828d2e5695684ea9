//! Where a scan starts.
//!
//! Rather than list the places where a program can keep a pointer, this takes all memory that it can
//! have written, less what is known to be ours or dead. That covers the globals and thread-locals of
//! every module, fiber stacks, and the pools of allocators that we never see.

use std::ops::Range;

use super::dead_stacks;
use super::plan::{Plan, Regions, Roots, Search};
use super::stop_the_world::StoppedThread;
use crate::memory::ranges::{overlap, subtract};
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
    plan: &Plan,
    threads: &[StoppedThread],
    mappings: &[Mapping],
    mut left_out: Vec<Range<usize>>,
    search: Search,
) -> Vec<Range<usize>> {
    let Plan { roots, ref regions, .. } = *plan;
    // After the listing, which may itself have made the private heap grow.
    let mut ours = Vec::from_iter(memory::isolated_ranges());
    ours.extend(shadow_ranges(mappings, search));
    let added = mapped_parts(&regions.added, mappings, &ours);
    left_out.extend_from_slice(&ours);
    left_out.extend(withdrawn(regions, threads));
    if !roots.thread_locals {
        left_out.extend(thread_locals(regions, threads));
    }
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
    let shared = candidates.clone().filter(|mapping| mapping.is_shared_memory);
    let shared = shared.map(|it| it.range.clone()).filter(|it| it.len() <= LARGEST_READ_IN_FULL);
    subtract(shared, ours).into_iter().for_each(memory::touch_resident);
    [subtract(candidates.map(|mapping| mapping.range.clone()), left_out), added].concat()
}

/// A region may reach far beyond the memory that the program has there.
fn mapped_parts(
    regions: &[Range<usize>],
    mappings: &[Mapping],
    ours: &[Range<usize>],
) -> Vec<Range<usize>> {
    if regions.is_empty() {
        return Vec::new();
    }
    let outside = subtract(std::iter::once(0..usize::MAX), regions.to_vec());
    subtract(mappings.iter().map(|mapping| mapping.range.clone()), [&outside, ours].concat())
}

fn thread_locals(regions: &Regions, threads: &[StoppedThread]) -> Vec<Range<usize>> {
    let of_all = |own| threads.iter().map(move |thread| thread.control_block.counterpart_of(own));
    regions.thread_locals.iter().flat_map(of_all).collect()
}

/// The withdrawn regions, less those that are roots because a thread uses them.
fn withdrawn(regions: &Regions, threads: &[StoppedThread]) -> Vec<Range<usize>> {
    let mut in_use = thread_locals(regions, threads);
    in_use.extend(threads.iter().map(|it| it.state.stack_pointer..it.state.stack_pointer + 1));
    thread_stacks::for_each(|_, stack| in_use.push(stack.frames.clone()));
    let is_unused = |region: &&Range<usize>| !in_use.iter().any(|used| overlap(used, region));
    regions.withdrawn.iter().filter(is_unused).cloned().collect()
}

/// A mapping at a fixed address can replace a part of the shadow, and so split it.
fn shadow_ranges(mappings: &[Mapping], search: Search) -> Vec<Range<usize>> {
    let whole = shadow::whole();
    let gap = shadow::gap::range();
    let splits = |end| whole.start < end && end < whole.end && end != gap.start && end != gap.end;
    let is_split = mappings.iter().any(|it| splits(it.range.end));
    let parts = (search == Search::Thorough && is_split).then(|| memory_map::sparse_ranges().ok());
    let Some(parts) = parts.flatten() else { return vec![whole] };
    parts.into_iter().map(|part| part.start.max(whole.start)..part.end.min(whole.end)).collect()
}
