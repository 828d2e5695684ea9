//! What Linux and glibc define differently for each processor. A port adds a folder with the same
//! items. This file has what the folders share.
//!
//! It imports nothing of the rest of `linux` but `errno`.

#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod processor;

use std::ffi::{c_int, c_long};
use std::ops::Range;

pub use processor::*;
use rustix::io::{Errno, Result};

use super::errno;

#[inline]
fn decode(result: isize) -> Result<usize> {
    match result {
        -4095..0 => Err(Errno::from_raw_os_error(-result as i32)),
        _ => Ok(result as usize),
    }
}

extern "C" fn c_result(result: isize) -> c_long {
    errno::c_result(decode(result))
}

/// Exports `prctl` as `$prctl`, and `syscall` as `$syscall` for the calls that can install a filter or
/// map memory. Any other jumps through the static `$next` and leaves no frame, as `clone` needs.
macro_rules! raw_entry_points {
    ($prctl:path, $syscall:path, $next:path) => {
        exported_jump!("prctl", $prctl);
        exported_function!(
            "syscall",
            [
                jump_if_first_is!("{seccomp}", "{ours}"),
                jump_if_first_is!("{prctl}", "{ours}"),
                jump_if_first_is!("{map}", "{ours}"),
                jump_if_first_is!("{remap}", "{ours}"),
                jump_if_first_is!("{attach}", "{ours}"),
                jump!(through "{next}")
            ],
            seccomp = const $crate::sys::seccomp_calls::SECCOMP_CALL,
            prctl = const $crate::sys::seccomp_calls::PRCTL_CALL,
            map = const $crate::sys::memory::MAP_CALL,
            remap = const $crate::sys::memory::REMAP_CALL,
            attach = const $crate::sys::memory::ATTACH_CALL,
            ours = sym $syscall,
            next = sym $next,
        );
    };
}

/// The addresses of the runtime's code. `dist` joins it into one section, with a symbol at each end.
pub fn runtime_code() -> Range<usize> {
    local_address!("coretrace.code_start")..local_address!("coretrace.code_end")
}

pub type Handler = extern "C" fn(c_int, &libc::siginfo_t, &mut SignalContext);

/// The argument of `rt_sigaction`. Its default value stands for the signal's default action.
#[derive(Default)]
#[repr(C)]
pub struct KernelAction {
    pub handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

impl KernelAction {
    pub fn blocking_all(handler: Handler, flags: c_int) -> KernelAction {
        const HAS_RESTORER: usize = 0x0400_0000;
        let (handler, restorer) = (handler as usize, restorer());
        KernelAction { handler, flags: flags as usize | HAS_RESTORER, restorer, mask: u64::MAX }
    }
}

impl Traced {
    pub fn registers(&self) -> Vec<usize> {
        const WORDS: usize = size_of::<Traced>() / size_of::<usize>();
        // SAFETY: its parts are made of aligned words, and all started as zeroes.
        unsafe { &*std::ptr::from_ref(self).cast::<[usize; WORDS]>() }.to_vec()
    }
}
