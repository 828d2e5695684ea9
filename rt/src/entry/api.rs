//! The functions of `coretrace.h`, which cbindgen writes from this file.

use std::ffi::{c_char, c_void};

use coretrace_abi::shadow::Mark;

use crate::{poison, shadow};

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
