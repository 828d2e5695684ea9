//! How far from a pointer a loop may go with no look at the shadow. Takes no lock.

use std::ops::Range;

use coretrace_abi::memo::Memo;
use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, Mark, decode_distance};

use crate::checks::provenance;
use crate::memory::shadow::{self, end_of_memory};
use crate::memory::{header, heap, poison, real_stack, recent_objects};

/// How much shadow is worth walking for a loop that may be short.
pub const SHORT_WALK: usize = 16 * MAX_DISTANCE;

/// How many accesses outside its extent a loop makes before it asks for a longer one. The number is
/// prime, so that accesses which take turns all get to ask.
const MISSES_PER_REQUEST: isize = 23;

/// The most memory whose shadow one request walks. That costs about as much as the misses before it.
const LONGEST_WALK: usize = 96 << 10;

/// Holds what is quick to find of `root`. The extent may be far too short.
#[inline(always)]
pub fn memo(root: usize) -> Memo {
    let size = header::size_hint(root);
    let limit = size.unwrap_or_else(provenance::interior_limit);
    let extent = size.filter(|_| is_intact_block(root)).unwrap_or_else(|| of_any(root, limit));
    Memo { root, extent, limit, misses_left: MISSES_PER_REQUEST - 1 }
}

#[inline(always)]
fn of_any(root: usize, limit: usize) -> usize {
    if root >= end_of_memory() {
        return 0;
    }
    let distance = decode_distance(shadow::byte(root));
    let near = distance.saturating_sub(root % GRANULE);
    if distance < MAX_DISTANCE {
        return near;
    }
    let is_usable = |start| speaks_for(start, root) && is_intact(start);
    match recent_objects::around(root).filter(|object| is_usable(object.start)) {
        Some(object) => object.end - root,
        // The shadow does not show where one mapping ends and the next begins. Where that matters, the
        // limit is zero.
        None => near.min(limit),
    }
}

/// Lengthens the extent of `root` towards `offset`, as far as the memory is addressable.
pub fn widen(remembered: &mut Memo, root: usize, offset: usize) {
    if remembered.root != root {
        *remembered = memo(root);
    }
    remembered.misses_left = MISSES_PER_REQUEST - 1;
    if root >= end_of_memory() || offset >= end_of_memory() {
        return;
    }
    if let Some(object) = intact_object_at(root) {
        recent_objects::note(root, object.start);
        remembered.extent = object.end - root;
        return;
    }
    // A walk from a pointer into a mapping could run on into the next one.
    let may_walk = remembered.limit != 0 || provenance::object_around(root).is_some();
    let wanted = 2 * (offset + MAX_DISTANCE);
    let length = wanted.saturating_sub(remembered.extent).min(LONGEST_WALK);
    if may_walk {
        let from = root + remembered.extent;
        remembered.extent = shadow::first_bad_byte(from, length).unwrap_or(from + length) - root;
    }
}

/// The live object with no poison inside that `address` is in, if that is quick to find.
#[inline]
pub fn intact_object_at(address: usize) -> Option<Range<usize>> {
    let block = heap::live_block_holding(address).filter(|block| speaks_for(block.start, address));
    let start = block.map_or(address - address % GRANULE, |block| block.start);
    intact_from(start).filter(|object| object.contains(&address))
}

/// Whether the header before `start` tells how far one may go from `address`. Once frames are on the real
/// stack, any object may be a fiber's stack with redzones inside, and a skipped frame leaves stale headers.
#[inline(always)]
fn speaks_for(start: usize, address: usize) -> bool {
    start == address || !real_stack::is_in_use()
}

#[inline(always)]
fn intact_from(start: usize) -> Option<Range<usize>> {
    let size = header::size_hint(start)?;
    Some(start..start.checked_add(size)?).filter(|_| is_intact(start))
}

#[inline(always)]
fn is_intact(start: usize) -> bool {
    is_intact_block(start) || is_intact_variable(start)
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
