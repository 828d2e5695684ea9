//! The functions of `coretrace.h`, which cbindgen writes from this file.

use std::ffi::{c_char, c_void};

/// The runtime's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The first of the `size` bytes at `start` that checked code may not touch, or null if it may touch
/// them all. Reports nothing.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_first_bad_byte(start: *const c_void, size: usize) -> *const c_void {
    crate::shadow::first_bad_byte(start as usize, size).unwrap_or(0) as _
}
