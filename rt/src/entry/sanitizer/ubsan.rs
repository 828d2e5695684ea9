//! Keeps UBSan's reports in step with ours. In AddressSanitizer the two share one log and one set of
//! options, but UBSan's own runtime reads only `UBSAN_OPTIONS`.
//!
//! That runtime overrides our setters, so the shim has the linker send their callers to the wrappers
//! here, which tell both.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;

use super::reports;
use crate::base::log;
use crate::base::settings::{self, Layout};
use crate::diagnosis::report;
use crate::sys::ubsan;

/// Call before the runtime starts. UBSan's has just set its path, by the call that a program would use.
pub fn disregard_its_start() {
    log::forget_choice();
}

/// Call once the settings are loaded.
pub fn share_settings() {
    extern "C" fn end() {
        report::end(settings::get().error_ending);
    }
    let settings = settings::get();
    if let Some(path) = &settings.log_path
        && let Ok(path) = CString::new(path.as_os_str().as_bytes())
        && !path.is_empty()
    {
        // SAFETY: it copies the text.
        unsafe { ubsan::set_report_path(path.as_ptr()) };
    }
    if settings.layout != Layout::Original {
        // SAFETY: it takes any function.
        unsafe { ubsan::set_death_callback(Some(end)) };
    }
}

entry_point!("__wrap___sanitizer_set_death_callback", 1, set_death_callback);
extern "C" fn set_death_callback(callback: Option<extern "C" fn()>) {
    report::set_death_callback(callback);
    // In a sanitizer's place, UBSan already ends the process through us.
    if settings::get().layout == Layout::Original {
        // SAFETY: it takes any function.
        unsafe { ubsan::set_death_callback(callback) };
    }
}

entry_point!("__wrap___sanitizer_set_report_path", 1, set_path);
unsafe extern "C" fn set_path(path: *const c_char) {
    // SAFETY: each has the contract of the function that the program called.
    unsafe {
        reports::set_path(path);
        ubsan::set_report_path(path);
    }
}

entry_point!("__wrap___sanitizer_set_report_fd", 1, set_descriptor);
extern "C" fn set_descriptor(descriptor: usize) {
    reports::set_descriptor(descriptor);
    // SAFETY: it has the contract of the function that the program called.
    unsafe { ubsan::set_report_fd(descriptor) };
}
