//! The header that precedes every object of ours.

use coretrace_abi::shadow::{GRANULE, Mark};

use crate::shadow;

#[inline(always)]
pub fn header_of(start: usize) -> usize {
    start - GRANULE
}

/// `start` is that of an object that the runtime laid out, with room for a header before it.
#[inline(always)]
pub fn write_header(start: usize, size: usize) {
    // SAFETY: as documented; the program has no business there.
    unsafe { (header_of(start) as *mut usize).write(size) };
    shadow::paint_mark(header_of(start)..start, Mark::Header);
}
