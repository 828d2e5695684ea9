//! How far from a pointer a loop may go with no look at the shadow. Takes no lock.

use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, Mark};
use coretrace_abi::strided_range::Memo;

use crate::checks::provenance;
use crate::memory::shadow::{self, END_OF_MEMORY};
use crate::memory::{header, heap, poison};

/// How much shadow is worth walking for a loop that may be short.
pub const SHORT_WALK: usize = 16 * MAX_DISTANCE;

/// Wrappers that align a block, or keep its size before it, hand out a pointer this near its start.
const WRAPPER_OFFSET: usize = 64;

/// The addressable extent of `root`: how many bytes from there on are surely addressable and in its
/// object. It may be too small.
#[inline(always)]
pub fn of(root: usize) -> usize {
    header::size_hint(root).filter(|_| is_intact_block(root)).unwrap_or_else(|| of_any(root))
}

#[inline(never)]
fn of_any(root: usize) -> usize {
    if root >= END_OF_MEMORY {
        return 0;
    }
    let end = intact_object_at(root).map(|object| object.end).or_else(|| {
        // The shadow does not show where one mapping ends and the next begins.
        let walk = || shadow::first_bad_byte(root, SHORT_WALK).unwrap_or(root + SHORT_WALK);
        (!provenance::is_aggressive()).then(walk)
    });
    end.map_or(0, |end| end - root)
}

pub fn memo(root: usize) -> Memo {
    let limit = header::size_hint(root).unwrap_or_else(provenance::interior_limit);
    Memo { root, extent: of(root), limit }
}

/// The live object with no poison inside that `address` is in, if that is quick to find.
#[inline]
pub fn intact_object_at(address: usize) -> Option<Range<usize>> {
    let granule = address - address % GRANULE;
    let object = intact_from(granule).or_else(|| match heap::live_block_holding(address) {
        Some(block) => intact_from(block.start),
        None => (GRANULE..=WRAPPER_OFFSET)
            .step_by(GRANULE)
            .find_map(|offset| intact_from(granule.wrapping_sub(offset))),
    });
    object.filter(|object| object.contains(&address))
}

#[inline(always)]
fn intact_from(start: usize) -> Option<Range<usize>> {
    let size = header::size_hint(start)?;
    let is_intact = is_intact_block(start) || is_intact_variable(start);
    Some(start..start.checked_add(size)?).filter(|_| is_intact)
}

#[inline(always)]
fn is_intact_block(start: usize) -> bool {
    shadow::mark(header::address_of(start)).is_some_and(Mark::is_intact_header)
}

/// A variable's header says nothing of poison, and outlasts its scope.
fn is_intact_variable(start: usize) -> bool {
    use Mark::{GlobalRedzone, Returned, StackRedzone};
    let before_header = shadow::mark(start.wrapping_sub(2 * GRANULE));
    matches!(before_header, Some(GlobalRedzone | StackRedzone | Returned))
        && shadow::mark(start).is_none()
        && !poison::may_be_outside_heap()
}
