//! Walks the stack by its unwind tables.

use std::ffi::{c_int, c_void};

use super::MAX_DEPTH;
use crate::cpu::{CALLEE_SAVED, Caller};

/// The unwinder's view of one frame, lent for the length of a visit.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame<'a>(&'a c_void);

type Visit<'a> = &'a mut dyn FnMut(Frame<'_>) -> bool;

// SAFETY: a `Frame` comes only from the unwinder.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(Frame<'_>, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    safe fn _Unwind_GetIPInfo(frame: Frame<'_>, was_interrupted: &mut c_int) -> usize;
    safe fn _Unwind_GetRegionStart(frame: Frame<'_>) -> usize;
    safe fn _Unwind_GetCFA(frame: Frame<'_>) -> usize;
    fn _Unwind_GetGR(frame: Frame<'_>, register: c_int) -> usize;
}

impl Frame<'_> {
    /// Readers step back from a return address, so an interrupted instruction is made one.
    pub fn return_address(self) -> usize {
        let mut was_interrupted = 0;
        _Unwind_GetIPInfo(self, &mut was_interrupted) + usize::from(was_interrupted != 0)
    }

    pub fn function(self) -> usize {
        _Unwind_GetRegionStart(self)
    }

    /// As it was when this frame made its call.
    pub fn stack_pointer(self) -> usize {
        _Unwind_GetCFA(self)
    }

    pub fn callee_saved_registers(self) -> Vec<usize> {
        // SAFETY: the unwinder starts by saving each of these, so it knows where they are.
        CALLEE_SAVED.map(|register| unsafe { _Unwind_GetGR(self, register) }).to_vec()
    }
}

/// Visits frames from the innermost outwards, for as long as `visit` returns true.
#[inline(always)]
pub fn walk(mut visit: impl FnMut(Frame<'_>) -> bool) {
    extern "C" fn each(frame: Frame<'_>, visit: *mut c_void) -> c_int {
        // SAFETY: the unwinder hands back the pointer given below.
        let visit = unsafe { &mut *visit.cast::<Visit>() };
        (frame.return_address() == 0 || !visit(frame)).into()
    }

    let mut visit: Visit = &mut visit;
    // SAFETY: `each` expects a `Visit`.
    unsafe { _Unwind_Backtrace(each, (&raw mut visit).cast()) };
}

/// The frames from `caller` outwards, without the runtime's own.
pub fn from(caller: Caller) -> Vec<usize> {
    let mut frames = Vec::new();
    walk(|frame| {
        if frame.return_address() == caller.return_address || !frames.is_empty() {
            frames.push(frame.return_address());
        }
        frames.len() < MAX_DEPTH
    });
    frames
}
