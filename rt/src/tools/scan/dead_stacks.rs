//! The parts of threads' stacks that hold no live pointers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::plan::Roots;
use super::stop_the_world::StoppedThread;
use crate::memory::thread_stacks::{self, Provider, Stack};
use crate::sys::cpu::unsigned;
use crate::sys::memory::words;
use crate::sys::memory_map::Mapping;
use crate::sys::thread;

/// The parts of stacks that are not among `roots`.
pub fn ranges(roots: Roots, threads: &[StoppedThread], mappings: &[Mapping]) -> Vec<Range<usize>> {
    let running: BTreeMap<_, _> =
        threads.iter().map(|thread| (thread.control_block, thread)).collect();
    let (mut dead, fiber_mark) = (Vec::new(), thread::fiber_return_address());
    thread_stacks::for_each(|control_block, Stack { frames, provider }| {
        // The record may be from an earlier, larger stack at the same place.
        let holder = mappings.partition_point(|mapping| mapping.range.end < frames.end);
        let bottom = mappings.get(holder).map_or(frames.end, |m| m.range.start.max(frames.start));
        let frames = bottom..frames.end;
        match (running.get(&control_block), provider) {
            (Some(_), _) if !roots.stacks => dead.push(frames),
            (Some(thread), _) => dead.extend(below_stack_pointer(thread, frames, fiber_mark)),
            (None, Provider::Kernel) => dead.push(frames),
            (None, &Provider::Library { end }) => {
                if let Some(remains) = control_block.remains(bottom..end) {
                    dead.extend(remains.frames_and_thread_locals);
                    if !roots.joined_threads {
                        dead.extend(remains.unclaimable_result);
                    }
                }
            }
            (None, Provider::Program) => {}
        }
    });
    dead
}

/// The dead part of a running thread's stack. Nothing is known to be dead if the thread is on
/// another stack. That can be an array in one of its own frames, with live frames below it.
fn below_stack_pointer(
    thread: &StoppedThread,
    frames: Range<usize>,
    fiber_mark: usize,
) -> Option<Range<usize>> {
    let lowest = thread.state.stack_pointer;
    // The first function of a process may have pushed nothing.
    let is_on_own_stack = (frames.start..=frames.end).contains(&lowest)
        && !thread.signal_stack.contains(&lowest)
        && !thread.has_switched_fibers
        // SAFETY: this is part of one mapping, on which the thread was running.
        && !unsafe { words(lowest..frames.end) }.any(|word| unsigned(word) == fiber_mark);
    is_on_own_stack.then_some(frames.start..lowest)
}
