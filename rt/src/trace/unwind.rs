//! Walks the stack by its unwind tables.

use std::ffi::{c_int, c_void};

use super::MAX_DEPTH;
use crate::cpu::Caller;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, was_interrupted: &mut c_int) -> usize;
}

struct Walk {
    first: usize,
    frames: Vec<usize>,
}

/// The frames from `caller` outwards, without the runtime's own.
pub fn from(caller: Caller) -> Vec<usize> {
    extern "C" fn visit(context: *mut c_void, walk: *mut c_void) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the unwinder lends its context, and hands back the pointer given below.
        let (address, walk) = unsafe {
            (_Unwind_GetIPInfo(context, &mut was_interrupted), &mut *walk.cast::<Walk>())
        };
        // Readers step back from a return address, so an interrupted instruction is made one.
        let address = address + usize::from(was_interrupted != 0);
        if address != 0 && (address == walk.first || !walk.frames.is_empty()) {
            walk.frames.push(address);
        }
        (walk.frames.len() == MAX_DEPTH).into()
    }

    let mut walk = Walk { first: caller.return_address, frames: Vec::new() };
    // SAFETY: `visit` expects a `Walk`.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    walk.frames
}
