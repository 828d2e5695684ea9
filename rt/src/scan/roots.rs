//! Where a scan starts.
//!
//! Rather than list the places where a program can keep a pointer, this takes all memory that it can
//! have written, less what is known to be ours or dead. That covers the globals and thread-locals of
//! every module, fiber stacks, and the pools of allocators that we never see.

use std::ops::Range;

use super::world::StoppedThread;
use super::{Failure, stacks};
use crate::os::{memory, procfs};
use crate::{heap, shadow};

/// Of larger shared memory, only the pages that this process has used are read.
const LARGEST_READ_IN_FULL: usize = 256 << 20;

#[derive(Clone, Copy)]
pub struct Roots {
    pub stacks: bool,
    pub registers: bool,
    /// What joined threads returned. A new thread's argument can be in the same place for a moment.
    pub joined_threads: bool,
}

impl Roots {
    pub fn words(self, threads: &[StoppedThread]) -> impl Iterator<Item = usize> {
        let registers = threads.iter().flat_map(|thread| &thread.state.registers).copied();
        registers.filter(move |_| self.registers).chain(stacks::waiting_arguments())
    }

    pub fn memory(
        self,
        threads: &[StoppedThread],
        mut left_out: Vec<Range<usize>>,
    ) -> Result<Vec<Range<usize>>, Failure> {
        let mappings = procfs::mappings()?;
        // After the listing, which may itself have made the private heap grow.
        left_out.extend(memory::isolated_ranges());
        left_out.push(shadow::whole());
        left_out.extend(heap::address_space());
        left_out.extend(stacks::left_out(self, threads, &mappings));
        for thread in threads {
            let (stack, lowest) = (thread.signal_stack.clone(), thread.state.stack_pointer);
            let is_in_use = self.stacks && stack.contains(&lowest);
            left_out.push(if is_in_use { stack.start..lowest } else { stack });
            left_out.push(thread.runtime_data.clone());
        }
        let candidates = mappings.iter().filter(|mapping| mapping.may_hold_pointers);
        for mapping in candidates.clone().filter(|mapping| mapping.is_shared_memory) {
            if mapping.range.len() <= LARGEST_READ_IN_FULL {
                memory::touch_resident(mapping.range.clone());
            }
        }
        Ok(subtract(candidates.map(|mapping| mapping.range.clone()), left_out))
    }
}

/// `ranges` are disjoint and ascending; the holes are in any order, and may overlap.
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
}
