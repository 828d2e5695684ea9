//! `memcmp` and `bcmp`, for a user who wants them checked only up to the first difference.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::hook;
use coretrace_abi::libc_calls::Function;
use coretrace_abi::symbols::Direction::Read;

use crate::base::settings;
use crate::checks::bounds;
use crate::sys::cpu::Caller;

/// Checked code masks the length that it checks inline with this. Zero sends every comparison here.
#[unsafe(export_name = hook!(compared_mask))]
static COMPARED_MASK: AtomicUsize = AtomicUsize::new(usize::MAX);

pub(super) fn choose_mode() {
    COMPARED_MASK.store(if settings::get().strict_memcmp { usize::MAX } else { 0 }, Relaxed);
}

/// # Safety
/// The program is comparing these two ranges.
pub unsafe fn check_to_difference(
    function: Option<&'static Function>,
    sides: [usize; 2],
    size: usize,
    caller: Caller,
) {
    // SAFETY: the comparison reads every byte up to the first difference.
    let byte = |side: usize, index| unsafe { (sides[side] as *const u8).add(index).read() };
    let read =
        (0..size).find(|&index| byte(0, index) != byte(1, index)).map_or(size, |last| last + 1);
    for side in sides {
        bounds::check_for(function, side, read, Read, caller);
    }
}
