//! Paints the shadow of frames whose sizes are known only at run time.
//!
//! Most are short, and take a few stores that may overlap. A call to `memset` would cost more than the
//! rest of an `alloca`.

use std::ops::Range;
use std::ptr;

use coretrace_abi::shadow::{GRANULE, Mark, encode_distance};
use coretrace_abi::variable::dynamic::REDZONE;
use coretrace_abi::variable::frame::{self, FIRST_VARIABLE};

use super::{header, shadow};

/// The lengths of shadow that [`copy_short`] takes.
const SHORTEST: usize = frame::size(0) / GRANULE;
const LONGEST: usize = 64;

const BEFORE: usize = FIRST_VARIABLE as usize;

/// The largest variable that is painted with no call.
pub const LONGEST_SHORT: usize = LONGEST * GRANULE - BEFORE - REDZONE as usize;

/// The shadow of a long object's last [`LONGEST`] granules and of the redzone after them, for each
/// count of unused bytes in its very last granule.
static ENDS: [[u8; LONGEST + SHORTEST]; GRANULE] = {
    let mut ends = [[Mark::StackRedzone as u8; LONGEST + SHORTEST]; GRANULE];
    let mut cell = 0;
    while cell < GRANULE * LONGEST {
        let (unused, granule) = (cell / LONGEST, cell % LONGEST);
        ends[unused][granule] = encode_distance((LONGEST - granule) * GRANULE - unused);
        cell += 1;
    }
    ends
};

/// Lays out a variable at `start`, with its header and the marks before that, and with `redzone` bytes
/// of marks after it. That is at most [`REDZONE`]. The frame must reach at least that far past `start`
/// in any case.
#[inline(always)]
pub fn paint_variable(start: usize, size: usize, redzone: usize) {
    let (first, granules) = (start - BEFORE, size.div_ceil(GRANULE));
    if size > LONGEST_SHORT {
        let end = start + granules * GRANULE;
        shadow::paint_object(start..start + size);
        if redzone > 0 {
            shadow::paint_mark(end..end + redzone, Mark::StackRedzone);
        }
    } else {
        let row = &ENDS[size.wrapping_neg() % GRANULE][LONGEST - granules - BEFORE / GRANULE..];
        let length = (granules + (BEFORE + redzone) / GRANULE).max(SHORTEST);
        // SAFETY: the row goes on for `SHORTEST` bytes after the variable's.
        unsafe { copy_short(first, length, |granule| row.as_ptr().add(granule)) };
    }
    let marks = shadow::address_of(first) as *mut [u8; BEFORE / GRANULE];
    // SAFETY: every address has a shadow.
    unsafe { marks.write([Mark::StackRedzone as u8; _]) };
    header::write(start, size, Mark::Header);
}

/// Gives the whole granules in `size` bytes at `start` this shadow byte.
#[inline(always)]
pub fn fill(start: usize, size: usize, byte: u8) {
    let length = size / GRANULE;
    if (SHORTEST..=LONGEST).contains(&length) {
        let piece = [byte; 16];
        // SAFETY: no piece is longer than the source.
        return unsafe { copy_short(start, length, |_| piece.as_ptr()) };
    }
    fill_with_call(start..start + size, byte);
}

#[inline(never)]
fn fill_with_call(range: Range<usize>, byte: u8) {
    match Mark::from_byte(byte) {
        Some(mark) => shadow::paint_mark(range, mark),
        None => shadow::clear(range),
    }
}

/// Writes `length` bytes of shadow, from that of `start` on.
///
/// # Safety
/// `length` is from [`SHORTEST`] to [`LONGEST`], and `source` leads to the bytes from a granule on, up
/// to 16 of them within that length.
#[inline(always)]
unsafe fn copy_short(start: usize, length: usize, source: impl Fn(usize) -> *const u8) {
    let target = shadow::address_of(start) as *mut u8;
    // SAFETY: each piece lies within `length`, for which the caller vouches.
    let copy = |at, bytes| unsafe { ptr::copy_nonoverlapping(source(at), target.add(at), bytes) };
    if length <= 16 {
        copy(0, 8);
        copy(length - 8, 8);
        return;
    }
    copy(0, 16);
    copy(length - 16, 16);
    if length > 32 {
        copy(16, 16);
        copy(length - 32, 16);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::memory::Pages;

    #[test]
    fn a_variable_is_painted_exactly_and_what_lies_around_its_frame_is_not() {
        crate::lifecycle::startup::ensure_memory();
        let arena = Pages::sparse(1 << 16).unwrap().start;
        let (first, start) = (arena + 64, arena + 64 + BEFORE);
        for (size, redzone) in (0..600).flat_map(|size| [(size, 0), (size, REDZONE as usize)]) {
            shadow::paint_mark(arena..arena + 1024, Mark::UserPoison);
            paint_variable(start, size, redzone);
            for offset in 0..=size {
                assert_eq!(shadow::first_bad_byte(start + offset, 1024), Some(start + size));
            }
            assert_eq!(header::size_hint(start), Some(size));
            let last = start + size.next_multiple_of(GRANULE);
            let end = (last + redzone).max(start + REDZONE as usize);
            let marks = |range: Range<usize>| range.step_by(GRANULE).map(shadow::mark);
            let around = marks(first..start - GRANULE).chain(marks(last..end));
            assert!(around.into_iter().all(|mark| mark == Some(Mark::StackRedzone)));

            for mark in [Some(Mark::Returned), None] {
                fill(first, end - first, mark.map_or(0, |mark| mark as u8));
                assert!(marks(first..end).all(|found| found == mark));
            }
            assert_eq!([first - GRANULE, end].map(shadow::mark), [Some(Mark::UserPoison); 2]);
        }
    }
}
