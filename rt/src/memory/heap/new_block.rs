//! Writes what a new block in a slot starts with: its header, its shadow and, if it is small, its filler.
//!
//! The smallest take a few stores that may overlap, since a call to `memset` would cost more
//! than the rest of an allocation.

use std::ptr;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, Mark, encode_distance};

use super::class::{Class, HEADER};
use crate::memory::{header, shadow};

/// A block up to this size is overwritten as it is made, when its cache lines are needed anyway. Its slot
/// may lie on another slot's old pages, and a stale pointer there would hide a leak.
pub const LARGEST_CLEARED: usize = 1024;

pub fn is_always_cleared(class: Class) -> bool {
    class.slot_size() <= LARGEST_CLEARED
}

/// Blocks start at a multiple of this, and their slots go on to one.
const PIECE: usize = 16;

/// Most blocks are no larger, and one word holds their shadow with their header's.
const LARGEST_TINY: usize = 48;

static TINY_SHADOWS: [[u8; 8]; LARGEST_TINY + 1] = {
    let mut shadows = [[Mark::HeapRedzone as u8; 8]; LARGEST_TINY + 1];
    let mut size = 0;
    while size <= LARGEST_TINY {
        shadows[size][HEADER / GRANULE - 1] = Mark::IntactHeader as u8;
        let mut offset = 0;
        while offset < size {
            shadows[size][(HEADER + offset) / GRANULE] = encode_distance(size - offset);
            offset += GRANULE;
        }
        size += 1;
    }
    shadows
};

/// # Safety
/// The caller owns a slot with room for the header before `start`, and for `size` bytes from there.
#[inline(always)]
pub unsafe fn prepare(start: usize, size: usize, filler: u64) {
    // SAFETY: each use ends by `length`, which the slot reaches.
    let clear = |at, bytes| unsafe { fill(start + at, bytes, filler) };
    let last = size.saturating_sub(1) / PIECE;
    let length = (last + 1) * PIECE;
    if let Some(source) = TINY_SHADOWS.get(size) {
        let target = shadow::address_of(start - HEADER) as *mut u8;
        // SAFETY: the word is the header's. The copies cover the shadow from there to `length`.
        unsafe {
            (header::address_of(start) as *mut usize).write(size);
            for at in [0, last * PIECE / GRANULE] {
                ptr::copy_nonoverlapping(source.as_ptr().add(at), target.add(at), 4);
            }
        }
        return [0, last / 2, last].into_iter().for_each(|piece| clear(piece * PIECE, PIECE));
    }
    header::write(start, size, Mark::IntactHeader);
    if size > MAX_DISTANCE {
        // SAFETY: this is the caller's block.
        return unsafe { prepare_long(start, size, filler) };
    }
    shadow::paint_block(start, size);
    if size <= 128 {
        clear(0, 64);
        clear(length - 64, 64);
    } else {
        const { assert!(MAX_DISTANCE <= 2 * 128) };
        clear(0, 128);
        clear(length - 128, 128);
    }
}

/// # Safety
/// The block is writable.
#[cold]
#[inline(never)]
unsafe fn prepare_long(start: usize, size: usize, filler: u64) {
    shadow::paint_block(start, size);
    if size <= LARGEST_CLEARED {
        // SAFETY: the caller vouches for the block, and its slot goes on to a whole piece.
        unsafe {
            match filler {
                0 => ptr::write_bytes(start as *mut u8, 0, size),
                _ => fill(start, size.next_multiple_of(PIECE), filler),
            }
        }
    }
}

/// # Safety
/// The bytes are writable, and are whole pieces.
#[inline(always)]
unsafe fn fill(start: usize, bytes: usize, filler: u64) {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(start as *mut [u64; 2], bytes / PIECE) }
        .fill([filler; 2]);
}
