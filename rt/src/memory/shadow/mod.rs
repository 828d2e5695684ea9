//! Reads and paints the shadow; `coretrace_abi::shadow` has the encoding and the address map.
//!
//! After [`map`], every address below [`end_of_memory`] has a shadow byte, so the functions here are
//! safe for any such address. Only those that read may be given one that [`gap`] guards. Checked code
//! reads those bytes while they are painted, and sees each one either before or after.

pub mod gap;
mod opened;

use std::io::ErrorKind;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use coretrace_abi::hook;
use coretrace_abi::shadow::{
    GRANULE, GRANULE_SHIFT, MAX_DISTANCE, MAX_SPAN, Mark, decode_distance, encode_distance,
};
use coretrace_abi::target::HOST;

use super::ranges::{overlap, subtract};
use crate::sys::cpu::untagged;
use crate::sys::memory::{PAGE, Pages};
use crate::sys::{self, geometry, memory_map};

/// The bits that the number of a granule can have. Checked code reads it where kernels differ in that.
#[unsafe(export_name = hook!(granule_mask))]
static GRANULE_MASK: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
fn granule_mask() -> usize {
    match HOST.has_fixed_geometry() {
        true => (1 << (HOST.address_bits - GRANULE_SHIFT)) - 1,
        false => GRANULE_MASK.load(Relaxed),
    }
}

/// The first address that does not exist.
#[inline(always)]
pub fn end_of_memory() -> usize {
    (granule_mask() + 1) << GRANULE_SHIFT
}

const OFFSET: usize = HOST.shadow_offset;

const RAMP_LENGTH: usize = MAX_DISTANCE / GRANULE;

/// The shadow of an object's last granules, for each count of unused bytes in the very last.
/// The redzone after it lets [`paint_block`] copy whole pairs of granules.
static RAMPS: [[u8; RAMP_LENGTH + 2]; GRANULE] = {
    let mut ramps = [[Mark::HeapRedzone as u8; RAMP_LENGTH + 2]; GRANULE];
    let mut cell = 0;
    while cell < GRANULE * RAMP_LENGTH {
        let (unused, granule) = (cell / RAMP_LENGTH, cell % RAMP_LENGTH);
        ramps[unused][granule] = encode_distance(MAX_DISTANCE - granule * GRANULE - unused);
        cell += 1;
    }
    ramps
};

#[inline(always)]
pub fn address_of(address: usize) -> usize {
    OFFSET + (untagged(address) >> GRANULE_SHIFT)
}

pub fn whole() -> Range<usize> {
    address_of(0)..address_of(end_of_memory())
}

static IS_MAPPED: AtomicBool = AtomicBool::new(false);

/// Makes only raw system calls, so it can run while the loader is still relocating.
pub fn map_if_unobstructed() -> sys::Result<()> {
    if !IS_MAPPED.load(Relaxed) {
        GRANULE_MASK.store((1 << (geometry::address_bits() - GRANULE_SHIFT)) - 1, Relaxed);
        Pages::sparse_at(whole())?;
        IS_MAPPED.store(true, Relaxed);
    }
    Ok(())
}

pub fn map() -> std::io::Result<()> {
    match map_if_unobstructed() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => map_around_others(whole()),
        result => Ok(result.map(|()| gap::prepare(&[]))?),
    }
}

/// Maps the shadow around what is already in its range. With an unlimited stack and full address
/// randomization, the loader puts libraries in our range. They take the place of the shadow of a
/// few distant addresses, which we then keep from being used.
fn map_around_others(whole: Range<usize>) -> std::io::Result<()> {
    let all = Vec::from_iter(memory_map::mappings()?.into_iter().map(|mapping| mapping.range));
    let others: Vec<_> = all.iter().filter(|other| overlap(other, &whole)).cloned().collect();
    for part in subtract(std::iter::once(whole.clone()), others.clone()) {
        Pages::sparse_at(part)?;
    }
    gap::prepare(&others);
    for other in others {
        let [start, end] = [other.start, other.end]
            .map(|at| (at.clamp(whole.start, whole.end) - OFFSET) * GRANULE);
        if all.iter().any(|used| overlap(used, &(start..end))) {
            return Err(std::io::Error::other(
                "the program's data is where the shadow must be; link it with -pie",
            ));
        }
        // Where that lies in the shadow's own range, it is already taken.
        if end > whole.end {
            Pages::sparse_at(start.max(whole.end)..end)?;
        }
    }
    Ok(())
}

#[inline(always)]
pub fn cell(address: usize) -> &'static AtomicU8 {
    let address = gap::substitute(address & (end_of_memory() - 1));
    // SAFETY: see the module's documentation; any value is now in range.
    unsafe { &*((OFFSET + (address >> GRANULE_SHIFT)) as *const AtomicU8) }
}

#[inline(always)]
pub fn byte(address: usize) -> u8 {
    cell(address).load(Relaxed)
}

pub fn mark(address: usize) -> Option<Mark> {
    Mark::from_byte(byte(address))
}

/// The first of `size` bytes at `address` that may not be touched.
#[inline]
pub fn first_bad_byte(address: usize, size: usize) -> Option<usize> {
    let end = address.saturating_add(size).min(end_of_memory());
    let mut at = address;
    while at < end {
        // A constant step lets the next load start before this one ends.
        if byte(at) == 0 {
            at += MAX_SPAN;
            continue;
        }
        let good_until = at - at % GRANULE + decode_distance(byte(at));
        if good_until <= at {
            return Some(at);
        }
        at = good_until;
    }
    None
}

/// The marked granules that lie wholly in `range`, last first.
pub fn marks_backwards(range: Range<usize>) -> impl Iterator<Item = (usize, Mark)> {
    const WORD_SPAN: usize = GRANULE * size_of::<u64>();
    let mut end = range.end.min(end_of_memory()) / GRANULE * GRANULE;
    // SAFETY: see the module's documentation; the word is aligned.
    let is_clear = |start| unsafe { (address_of(start) as *const u64).read_volatile() } == 0;
    std::iter::from_fn(move || {
        while end.saturating_sub(range.start) >= GRANULE {
            if gap::guards(end - 1) {
                end = OFFSET;
                continue;
            }
            if end.is_multiple_of(WORD_SPAN) && is_clear(end - WORD_SPAN) {
                end -= WORD_SPAN;
                continue;
            }
            end -= GRANULE;
            if let Some(mark) = mark(end) {
                return Some((end, mark));
            }
        }
        None
    })
}

/// Exchanges the mark of one granule, unless the memory has a new use by now.
pub fn replace_mark(address: usize, replacement: impl Fn(Mark) -> Option<Mark>) {
    let replace = |byte| replacement(Mark::from_byte(byte)?).map(|mark| mark as u8);
    let _ = cell(address).fetch_update(Relaxed, Relaxed, replace);
}

#[inline(always)]
fn fill(range: Range<usize>, value: u8) {
    debug_assert!(range.start.is_multiple_of(GRANULE) && range.end <= end_of_memory());
    let granules = range.len().div_ceil(GRANULE);
    // SAFETY: see the module's documentation.
    unsafe { ptr::write_bytes(address_of(range.start) as *mut u8, value, granules) };
}

/// Marks every granule that `range` touches. It starts on a granule.
#[inline(always)]
pub fn paint_mark(range: Range<usize>, mark: Mark) {
    fill(range, mark as u8);
}

#[inline(always)]
pub fn paint_granule(address: usize, mark: Mark) {
    debug_assert!(address < end_of_memory());
    // SAFETY: see the module's documentation.
    unsafe { (address_of(address) as *mut u8).write(mark as u8) };
}

/// Makes exactly `object` addressable. It starts on a granule.
#[inline(always)]
pub fn paint_object(object: Range<usize>) {
    let plain = object.len().div_ceil(GRANULE).saturating_sub(RAMP_LENGTH) * GRANULE;
    if plain > 0 {
        fill(object.start..object.start + plain, 0);
    }
    paint_object_end(object);
}

/// Like [`paint_object`], where the shadow is known to be clear, so that only the last granules
/// need painting.
#[inline(always)]
pub fn paint_object_end(object: Range<usize>) {
    debug_assert!(object.start.is_multiple_of(GRANULE) && object.end <= end_of_memory());
    let granules = object.len().div_ceil(GRANULE);
    let ramp = &RAMPS[granules * GRANULE - object.len()][..RAMP_LENGTH];
    let ramp = &ramp[RAMP_LENGTH.saturating_sub(granules)..];
    let target = address_of(object.start) + granules - ramp.len();
    // SAFETY: see the module's documentation.
    unsafe { ptr::copy_nonoverlapping(ramp.as_ptr(), target as *mut u8, ramp.len()) };
}

/// Shortens the distances that reach past `end`, from the granule at `start` up to the one before
/// that of `end`. `start` is less than [`MAX_DISTANCE`] before `end`, and no other thread paints there.
#[inline]
pub fn cap_distances(start: usize, end: usize) {
    debug_assert!(end <= end_of_memory());
    let granules = end / GRANULE - start / GRANULE;
    let ramp_end = RAMP_LENGTH - usize::from(!end.is_multiple_of(GRANULE));
    let ramp = &RAMPS[end.wrapping_neg() % GRANULE][ramp_end - granules..ramp_end];
    let target = address_of(start) as *mut u8;
    for (index, &cap) in ramp.iter().enumerate() {
        // SAFETY: see the module's documentation. Shorter distances, and marks, are larger bytes.
        unsafe { target.add(index).write(target.add(index).read().max(cap)) };
    }
}

/// Makes a heap block addressable. The rest of its last 16 bytes, or of its first, becomes redzone.
#[inline(always)]
pub fn paint_block(start: usize, size: usize) {
    if size > MAX_DISTANCE {
        return paint_long_block(start, size);
    }
    let granules = size.div_ceil(GRANULE);
    let ramp = RAMPS[size.wrapping_neg() % GRANULE][RAMP_LENGTH - granules..].as_ptr();
    // SAFETY: the row has `granules` bytes and two more from there.
    unsafe { paint_short(start, size, |granule| ramp.add(granule)) };
}

#[inline(never)]
fn paint_long_block(start: usize, size: usize) {
    let plain = size.div_ceil(GRANULE) - RAMP_LENGTH;
    fill(start..start + plain * GRANULE, 0);
    let ramp = RAMPS[size.wrapping_neg() % GRANULE].as_ptr();
    // SAFETY: see the module's documentation.
    unsafe { ptr::copy_nonoverlapping(ramp, (address_of(start) + plain) as _, RAMP_LENGTH) };
}

/// Marks a heap block and its header as freed, and perhaps what [`paint_block`] made redzone.
#[inline(always)]
pub fn paint_freed_block(start: usize, size: usize) {
    paint_granule(start - GRANULE, Mark::Freed);
    if size > MAX_DISTANCE {
        return paint_mark(start..start + size, Mark::Freed);
    }
    // SAFETY: no piece is longer than the source.
    unsafe { paint_short(start, size, |_| const { &[Mark::Freed as u8; 16] }.as_ptr()) };
}

/// Paints `size` bytes at `start`, rounded up to 16 or a multiple, with a few stores that may overlap.
/// A call to `memcpy` would cost more than the rest of an allocation.
///
/// # Safety
/// `size` is at most [`MAX_DISTANCE`], and `source` leads to the bytes from a granule on, up to 16
/// of them.
#[inline(always)]
unsafe fn paint_short(start: usize, size: usize, source: impl Fn(usize) -> *const u8) {
    let last_pair = size.saturating_sub(1) / (2 * GRANULE);
    let (length, target) = (2 * last_pair + 2, address_of(start) as *mut u8);
    // SAFETY: each piece lies within `length`, for which the caller vouches.
    let copy = |at, bytes| unsafe { ptr::copy_nonoverlapping(source(at), target.add(at), bytes) };
    if length < 8 {
        copy(0, 2);
        copy(last_pair, 2);
        copy(length - 2, 2);
    } else if length <= 16 {
        copy(0, 8);
        copy(length - 8, 8);
    } else {
        copy(0, 16);
        copy(length - 16, 16);
    }
}

/// Returns `range` to "not ours", and its whole shadow pages to the system.
pub fn clear(range: Range<usize>) {
    /// Below this, writing zeroes is cheaper than a system call and the faults that follow it.
    const WORTH_DISCARDING: usize = 16 * PAGE;
    let Pages { start, length } = Pages::inside(address_of(range.start)..address_of(range.end));
    if length >= WORTH_DISCARDING && (Pages { start, length }).discard() {
        fill(range.start..(start - OFFSET) * GRANULE, 0);
        fill((start + length - OFFSET) * GRANULE..range.end, 0);
    } else {
        fill(range.clone(), 0);
    }
    gap::keep_mark(&range);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arena() -> usize {
        crate::lifecycle::startup::ensure_memory();
        Pages::sparse(4 << 20).unwrap().start
    }

    #[test]
    fn every_size_ends_at_its_last_byte_from_every_start() {
        let start = arena();
        for size in 0..600 {
            paint_mark(start..start + 1024, Mark::HeapRedzone);
            paint_object(start..start + size);
            for offset in 0..=size {
                assert_eq!(first_bad_byte(start + offset, size - offset), None);
                assert_eq!(first_bad_byte(start + offset, size - offset + 1), Some(start + size));
            }
        }
    }

    #[test]
    fn a_block_is_painted_exactly_and_its_neighbours_are_not() {
        let start = arena() + 64;
        for size in 0..600 {
            paint_mark(start - 64..start + 1024, Mark::UserPoison);
            paint_block(start, size);
            for offset in 0..=size {
                assert_eq!(first_bad_byte(start + offset, 1024), Some(start + size));
            }
            paint_freed_block(start, size);
            let mut granules = (start - GRANULE..start + size).step_by(GRANULE);
            assert!(granules.all(|granule| mark(granule) == Some(Mark::Freed)));
            for outside in [start - 2 * GRANULE, start + size.max(1).next_multiple_of(16)] {
                assert_eq!(mark(outside), Some(Mark::UserPoison));
            }
        }
    }

    #[test]
    fn a_length_that_wraps_still_finds_the_end() {
        let start = arena();
        paint_mark(start..start + 64, Mark::HeapRedzone);
        paint_object(start..start + 10);
        assert_eq!(first_bad_byte(start, usize::MAX), Some(start + 10));
    }

    #[test]
    fn clearing_stops_at_the_edges() {
        let start = arena();
        let inner = start + 8 * 1001..start + (3 << 20) + 8;
        paint_mark(start..start + (4 << 20), Mark::Freed);
        clear(inner.clone());
        assert_eq!(mark(inner.start - 1), Some(Mark::Freed));
        assert_eq!(mark(inner.end), Some(Mark::Freed));
        assert!(inner.step_by(GRANULE).all(|address| byte(address) == 0));
    }
}
