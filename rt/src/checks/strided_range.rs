//! Says, before a loop, which of its accesses cannot go wrong. "No" only keeps the loop's checks.

use std::ops::Range;

use coretrace_abi::shadow::MAX_DISTANCE;
use coretrace_abi::strided_range::{
    MAY_BE_CUT_SHORT, MUST_NOT_CHANGE, ROOT_MOVES, SKIPS_LAST, StridedRange, WRITES,
};
use coretrace_abi::symbols::Direction;

use crate::checks::access::Access;
use crate::checks::extent::{SHORT_WALK, intact_object_at};
use crate::checks::{bounds, provenance};
use crate::memory::ranges::encloses;
use crate::memory::shadow::end_of_memory;

/// With a smaller step, and at most 2^31 iterations, no sum below can overflow.
const WIDEST_STEP: usize = 1 << 30;

/// Whether no access of the loop can go wrong. `last` numbers its last iteration, from zero.
pub fn are_all_good(strided_ranges: &[StridedRange], last: usize) -> bool {
    let is_good = |strided: &StridedRange| {
        extent(strided, last).is_some_and(|range| {
            is_addressable(strided, &range, last)
                && (strided.flags & MUST_NOT_CHANGE == 0
                    || !is_written(&range, strided_ranges, last))
        })
    };
    strided_ranges.iter().all(is_good)
}

#[inline(always)]
fn extent(strided: &StridedRange, last: usize) -> Option<Range<usize>> {
    if strided.step.unsigned_abs() > WIDEST_STEP || strided.start >= end_of_memory() {
        return None;
    }
    let travel = strided.step * (last as isize - isize::from(strided.flags & SKIPS_LAST != 0));
    let (mut start, mut end) = (strided.start, strided.start + strided.size as usize);
    if strided.flags & ROOT_MOVES != 0 {
        // With no redzone between a root and its accesses, they are in its object.
        (start, end) = (start.min(strided.root), end.max(strided.root.min(end_of_memory() + 1)));
    }
    let range = start.wrapping_add_signed(travel.min(0))..end + travel.max(0) as usize;
    (range.start < range.end && range.end <= end_of_memory()).then_some(range)
}

fn is_written(range: &Range<usize>, strided_ranges: &[StridedRange], last: usize) -> bool {
    let overlaps = |other: Range<usize>| other.start < range.end && range.start < other.end;
    let mut writing = strided_ranges.iter().filter(|strided| strided.flags & WRITES != 0);
    writing.any(|strided| extent(strided, last).is_none_or(overlaps))
}

#[inline(always)]
fn is_addressable(strided: &StridedRange, range: &Range<usize>, last: usize) -> bool {
    let (address, size) = (range.start, range.len());
    let base = if strided.flags & ROOT_MOVES != 0 { address } else { strided.root };
    let is_in_intact_object =
        || intact_object_at(base).is_some_and(|object| encloses(&object, address, size));
    // The shadow does not show where one mapping ends and the next begins.
    if provenance::is_aggressive() {
        return is_in_intact_object();
    }
    // Walking must cost less than the checks that it surely replaces.
    let iterations = if strided.flags & MAY_BE_CUT_SHORT == 0 { last } else { 0 };
    size > SHORT_WALK && is_in_intact_object()
        || size <= SHORT_WALK.max(iterations * MAX_DISTANCE)
            && !bounds::is_suspect(&Access::from_base(base, address, size, Direction::Read))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::shadow;
    use crate::sys::memory::Pages;
    use coretrace_abi::shadow::Mark;

    const SIZE: usize = 4000;

    fn object() -> usize {
        crate::lifecycle::startup::ensure_memory();
        let start = Pages::sparse(3 * SIZE).unwrap().start + SIZE;
        shadow::paint_mark(start - SIZE..start + 2 * SIZE, Mark::HeapRedzone);
        shadow::paint_object(start..start + SIZE);
        start
    }

    fn strided(start: usize, step: isize, flags: u32) -> StridedRange {
        StridedRange { start, step, root: start, size: 4, flags }
    }

    #[test]
    fn a_strided_range_may_reach_either_edge_and_go_no_further() {
        let start = object();
        for (first, step) in [(start, 4), (start + SIZE - 4, -4)] {
            assert!(are_all_good(&[strided(first, step, 0)], 999));
            assert!(!are_all_good(&[strided(first, step, 0)], 1000));
            assert!(are_all_good(&[strided(first, step, SKIPS_LAST)], 1000));
        }
    }

    #[test]
    fn a_loop_that_may_end_early_is_not_worth_a_long_walk() {
        let start = object();
        assert!(are_all_good(&[strided(start, 4, MAY_BE_CUT_SHORT)], 99));
        assert!(!are_all_good(&[strided(start, 4, MAY_BE_CUT_SHORT)], 999));
    }

    #[test]
    fn a_step_that_wraps_back_to_the_start_is_refused() {
        assert!(!are_all_good(&[strided(object(), 1 << 60, 0)], 16));
    }

    #[test]
    fn bytes_that_must_not_change_may_only_be_read() {
        let start = object();
        let with = |flags, last| {
            are_all_good(
                &[strided(start + 400, 0, MUST_NOT_CHANGE), strided(start, 4, flags)],
                last,
            )
        };
        assert!(with(WRITES, 99) && !with(WRITES, 100) && with(0, 100));
    }
}
