//! The hooks that tell a loop in advance which of its accesses are safe.

use coretrace_abi::hook;
use coretrace_abi::memo::Memo;
use coretrace_abi::strided_range::StridedRange;

use crate::checks::{extent, strided_range};

#[unsafe(export_name = hook!(ranges_are_valid))]
unsafe extern "C" fn ranges_are_valid(
    first: *const StridedRange,
    count: usize,
    last: usize,
) -> bool {
    // SAFETY: the plugin's code has just written that many.
    strided_range::are_all_good(unsafe { std::slice::from_raw_parts(first, count) }, last)
}

#[unsafe(export_name = hook!(remember))]
extern "C" fn remember(memo: &mut Memo, root: usize) {
    *memo = extent::memo(root);
}

#[unsafe(export_name = hook!(portable_widen))]
extern "C" fn portable_widen(memo: &mut Memo, root: usize, offset: usize) {
    extent::widen(memo, root, offset);
}

slow_paths! { hook!(widen) => (4, widen), }
unsafe extern "C" fn widen(&[_, memo, root, offset]: &[usize; 4]) {
    // SAFETY: only the plugin's code calls this, with a memo in its own frame.
    extent::widen(unsafe { &mut *(memo as *mut Memo) }, root, offset);
}
