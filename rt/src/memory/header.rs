//! The word before each object that the runtime or the plugin laid out, which holds its size.

use coretrace_abi::shadow::{GRANULE, Mark};

use crate::memory::shadow;

#[inline(always)]
pub fn address_of(start: usize) -> usize {
    start - GRANULE
}

/// Stores an object's size before `start`, where the runtime must have left space for it.
#[inline(always)]
pub fn write(start: usize, size: usize, mark: Mark) {
    // SAFETY: the runtime laid the object out with this word before it, which is not the program's.
    unsafe { (address_of(start) as *mut usize).write(size) };
    shadow::paint_granule(address_of(start), mark);
}

/// The size in the header before `start`, if there is one. A stray write may have changed it.
#[inline(always)]
pub fn size_hint(start: usize) -> Option<usize> {
    let is_start = start.is_multiple_of(GRANULE)
        && (GRANULE..shadow::end_of_memory()).contains(&start)
        && shadow::mark(address_of(start)).is_some_and(Mark::is_header);
    // SAFETY: only mapped memory carries that mark.
    is_start.then(|| unsafe { (address_of(start) as *const usize).read_volatile() })
}
