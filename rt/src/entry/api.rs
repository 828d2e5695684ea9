//! The functions of `coretrace.h`, which cbindgen writes from this file.

use std::ffi::{c_char, c_void};

use coretrace_abi::shadow::Mark;

use crate::{heap, leaks, poison, shadow, trace};

/// The runtime's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes checked code report any access to the `size` bytes at `start`, as `use-after-poison`. Bytes
/// at the end stay accessible if later ones in the same aligned 8 bytes do.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_poison(start: *const c_void, size: usize) {
    poison::poison(start as usize, size, Mark::UserPoison);
}

/// Undoes `coretrace_poison`, from the start of the aligned 8 bytes that hold `start`.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_unpoison(start: *const c_void, size: usize) {
    poison::unpoison(start as usize, size);
}

/// The first of the `size` bytes at `start` that checked code may not touch, or null if it may touch
/// them all. Reports nothing.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_first_bad_byte(start: *const c_void, size: usize) -> *const c_void {
    shadow::first_bad_byte(start as usize, size).unwrap_or(0) as _
}

/// Reports the blocks that are lost by now, and returns how many there are. Other threads are stopped
/// meanwhile, which can make their `poll` or `sleep` return early.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_check_leaks() -> usize {
    // The second call is this function's own, and the first is that of `suspended_at`.
    leaks::check_now(trace::suspended_at(|_| Some(2)))
}

/// Keeps the heap block that `pointer` is in, and what it leads to, from being reported as lost or
/// released by a scan.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_ignore_leak(pointer: *const c_void) {
    heap::restrict(pointer as usize, heap::Care::Ignore);
}
