//! The program's `errno`.

use std::ffi::{c_int, c_long};

pub const OUT_OF_MEMORY: c_int = libc::ENOMEM;
pub const INVALID_ARGUMENT: c_int = libc::EINVAL;
pub const NOT_SUPPORTED: c_int = libc::ENOSYS;
pub const FORBIDDEN: c_int = libc::EACCES;
pub const INTERRUPTED: c_int = libc::EINTR;
pub const NOT_FOUND: c_int = libc::ENOENT;

pub fn get() -> c_int {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

pub fn set(value: c_int) {
    // SAFETY: the C library returns this thread's own variable.
    unsafe { *libc::__errno_location() = value };
}

pub fn keeping_errno<R>(body: impl FnOnce() -> R) -> R {
    let saved = get();
    let result = body();
    set(saved);
    result
}

/// Reports the outcome of a system call as the C library does: a failure is -1 and sets `errno`.
pub(super) fn c_result(outcome: rustix::io::Result<usize>) -> c_long {
    match outcome {
        Ok(value) => value as c_long,
        Err(error) => {
            set(error.raw_os_error());
            -1
        }
    }
}
