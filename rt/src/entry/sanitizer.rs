//! What clang's front end calls when it believes that AddressSanitizer is on.

use super::malloc::do_nothing;

entry_point!("__asan_poison_cxx_array_cookie", 0, do_nothing);
entry_point!("__sanitizer_annotate_contiguous_container", 0, do_nothing);
entry_point!("__sanitizer_annotate_double_ended_contiguous_container", 0, do_nothing);

entry_point!("__asan_load_cxx_array_cookie", 1, load_array_cookie);
unsafe extern "C" fn load_array_cookie(cookie: *const usize) -> usize {
    // A second `delete[]` must reach the allocator without running the destructors again.
    if crate::shadow::mark(cookie as usize) == Some(coretrace_abi::shadow::Mark::Freed) {
        return 0;
    }
    // SAFETY: the program was about to make this load itself.
    unsafe { cookie.read() }
}
