//! The calls that belong to reports.

use std::ffi::c_char;

use crate::diagnosis::report;
use crate::entry::malloc::succeed;

empty_functions! {
    "__asan_set_error_report_callback"
    "__asan_report_error" "__asan_report_present" "__asan_get_report_pc" "__asan_get_report_bp" "__asan_get_report_sp"
    "__asan_get_report_address" "__asan_get_report_access_type" "__asan_get_report_access_size"
    "__sanitizer_set_report_path" "__sanitizer_set_report_fd" "__sanitizer_get_report_path"
    "__sanitizer_report_error_summary"
}
entry_point!("__sanitizer_acquire_crash_state", 0, succeed);

entry_point!("__asan_get_report_description", 0, empty_text);
extern "C" fn empty_text() -> *const c_char {
    c"".as_ptr()
}

entry_point!("__asan_set_death_callback", 1, report::set_death_callback);
entry_point!("__sanitizer_set_death_callback", 1, report::set_death_callback);

entry_point!("__wrap___sanitizer_set_death_callback", 1, share_death_callback);
/// Beside UBSan's runtime, the shim has the linker send callers here, as either of us may end the
/// program.
extern "C" fn share_death_callback(callback: Option<extern "C" fn()>) {
    type Setter = extern "C" fn(Option<extern "C" fn()>);
    report::set_death_callback(callback);
    if let Some(theirs) = foreign_definition!("__sanitizer_set_death_callback") {
        // SAFETY: that is the function's signature.
        let set = unsafe { std::mem::transmute::<usize, Setter>(theirs) };
        set(callback);
    }
}

entry_point!("__sanitizer_print_stack_trace", 0, report::print_backtrace);
entry_point!("__asan_describe_address", 1, report::describe_address);
