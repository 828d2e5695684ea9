//! `prctl` and `syscall`, through which a program installs seccomp filters, and may map memory.

use std::ffi::{c_int, c_long};

use crate::memory::mappings::{self, whole_pages};
use crate::memory::poison;
use crate::sys::memory::{ATTACH_CALL, MAP_CALL, REMAP_CALL};
use crate::sys::seccomp_calls::{self, NEXT_SYSCALL, prctl};

raw_entry_points!(prctl, syscall, NEXT_SYSCALL);

unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: the arguments are our caller's.
    let result = unsafe { seccomp_calls::syscall(number, a, b, c, d, e, f) };
    let start = result as usize;
    match c_long::from(number as c_int) {
        _ if result < 0 => {}
        MAP_CALL => poison::forget(whole_pages(start, b)),
        REMAP_CALL => mappings::moved_unrecorded(whole_pages(a, b), whole_pages(start, c)),
        ATTACH_CALL => mappings::attached(a, start),
        _ => {}
    }
    result
}
