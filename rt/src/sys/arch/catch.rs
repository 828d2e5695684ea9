//! Catches a C++ exception, which Rust code cannot do.

use std::arch::naked_asm;
use std::ffi::{c_int, c_void};

use super::native::CLEARING_LENGTH;

/// A call's result, or else the C++ exception that it threw.
#[repr(C)]
pub struct Outcome {
    pub result: *mut c_void,
    pub exception: *mut c_void,
}

unsafe extern "C" {
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
}

/// Calls `function(first, second)` as `try { … } catch (...)` would, with no need for a C++ library.
///
/// # Safety
/// `function` takes those arguments. The caller finishes any exception with `__cxa_end_catch`.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_catching(
    first: usize,
    second: usize,
    function: usize,
) -> Outcome {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_personality 0x1b, {}",
        call_third_and_clear_second_result!(),
        ".cfi_endproc",
        sym catch_everything,
    );
}

/// The personality routine of [`call_catching`]; the numbers are the Itanium ABI's.
extern "C" fn catch_everything(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: usize,
    context: *mut c_void,
) -> c_int {
    const SEARCH_PHASE: c_int = 1;
    const HANDLER_FRAME: c_int = 4;
    const HANDLER_FOUND: c_int = 6;
    const INSTALL_CONTEXT: c_int = 7;
    const CONTINUE_UNWIND: c_int = 8;

    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    if actions & HANDLER_FRAME == 0 {
        return CONTINUE_UNWIND;
    }
    // SAFETY: the unwinder lent us `context`. Execution resumes past the instruction that clears the
    // exception, with the outcome in the two registers of a result.
    unsafe {
        _Unwind_SetGR(context, 0, 0);
        _Unwind_SetGR(context, 1, exception);
        _Unwind_SetIP(context, _Unwind_GetIP(context) + CLEARING_LENGTH);
    }
    INSTALL_CONTEXT
}
