//! The hooks that checked code calls around its calls into the C library.

use coretrace_abi::hook;
use coretrace_abi::libc_calls::slot;

use crate::checks::libc_calls::{ANY_ROW, Call, comparison, for_row, function_in};
use crate::sys::cpu::Caller;

/// # Safety
/// The arguments are those that the plugin gives every libc hook.
#[inline(always)]
unsafe fn libc_call<'a, const ROW: usize>(
    row: usize,
    slots: *mut usize,
    count: usize,
    caller: Caller,
) -> Option<Call<'a>> {
    // SAFETY: the plugin's code has filled that many slots with the arguments of a call to this
    // function.
    function_in::<ROW>(row).map(|function| unsafe {
        Call::new(
            function,
            std::slice::from_raw_parts_mut(slots, slot::FIRST_ARGUMENT + count),
            caller,
        )
    })
}

entry_point!(hook!(before_libc), 3, before_libc);
unsafe extern "C" fn before_libc(row: usize, slots: *mut usize, count: usize, caller: Caller) {
    // SAFETY: only the plugin's code calls this.
    unsafe { for_row!(row, before_row(row, slots, count, caller)) }
}

#[inline(never)]
unsafe extern "C" fn before_row<const ROW: usize>(
    row: usize,
    slots: *mut usize,
    count: usize,
    caller: Caller,
) {
    // SAFETY: the arguments are the hook's.
    if let Some(mut call) = unsafe { libc_call::<ROW>(row, slots, count, caller) } {
        call.before::<ROW>();
    }
}

entry_point!(hook!(after_libc), 4, after_libc);
unsafe extern "C" fn after_libc(
    row: usize,
    slots: *mut usize,
    count: usize,
    result: usize,
    caller: Caller,
) {
    // SAFETY: only the plugin's code calls this.
    unsafe { for_row!(row, after_row(row, slots, count, result, caller)) }
}

#[inline(never)]
unsafe extern "C" fn after_row<const ROW: usize>(
    row: usize,
    slots: *mut usize,
    count: usize,
    result: usize,
    caller: Caller,
) {
    // SAFETY: the arguments are the hook's.
    if let Some(mut call) = unsafe { libc_call::<ROW>(row, slots, count, caller) } {
        call.after::<ROW>(result);
    }
}

entry_point!(hook!(copy_size), 3, copy_size);
unsafe extern "C" fn copy_size(
    row: usize,
    slots: *mut usize,
    count: usize,
    caller: Caller,
) -> usize {
    // SAFETY: only the plugin's code calls this.
    unsafe { libc_call::<ANY_ROW>(row, slots, count, caller) }.map_or(0, |call| call.copy_size())
}

entry_point!(hook!(compare), 3, compare);
unsafe extern "C" fn compare(left: usize, right: usize, size: usize, caller: Caller) {
    // SAFETY: only the plugin's code calls this, with the arguments of a `memcmp`.
    unsafe { comparison::check_to_difference(None, [left, right], size, caller) };
}
