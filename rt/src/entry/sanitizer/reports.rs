//! The calls that belong to reports: callbacks, queries about the error, and the log's destination.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::symbols::Direction;

use crate::base::log::{self, Destination};
use crate::checks::bounds;
use crate::diagnosis::report::{self, current_error};
use crate::entry::malloc::do_nothing;
use crate::sys::cpu::Caller;

entry_point!("__asan_set_death_callback", 1, report::set_death_callback);
entry_point!("__sanitizer_set_death_callback", 1, report::set_death_callback);
entry_point!("__asan_set_error_report_callback", 1, report::set_report_callback);

// A program defines these three to hear of reports.
entry_point!("__asan_on_error", 0, do_nothing);
entry_point!("__sanitizer_on_print", 0, do_nothing);
entry_point!("__sanitizer_report_error_summary", 1, print_summary);
unsafe extern "C" fn print_summary(line: *const c_char) {
    // SAFETY: the function's contract.
    if let Some(line) = unsafe { bytes_of(line) } {
        log::write_report(|_| format!("{}\n", String::from_utf8_lossy(line)));
    }
}

/// # Safety
/// `text` is null, or a C string that outlives the result.
unsafe fn bytes_of<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for the string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

entry_point!("__sanitizer_acquire_crash_state", 0, acquire_crash_state);
extern "C" fn acquire_crash_state() -> c_int {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    (!IS_TAKEN.swap(true, Relaxed)).into()
}

entry_point!("__asan_report_error", 6, report_error);
extern "C" fn report_error(
    return_address: usize,
    frame_pointer: usize,
    _stack_pointer: usize,
    address: usize,
    is_write: c_int,
    size: usize,
) {
    let direction = if is_write == 0 { Direction::Read } else { Direction::Write };
    bounds::report_on_request(address, size, direction, Caller { return_address, frame_pointer });
}

macro_rules! queries {
    ($($symbol:literal => $name:ident($error:pat) = $answer:expr;)*) => {$(
        entry_point!($symbol, 0, $name);
        extern "C" fn $name() -> usize {
            current_error().map_or(0, |$error| $answer)
        }
    )*};
}

queries! {
    "__asan_report_present" => is_present(_) = 1;
    "__asan_get_report_pc" => program_counter(error) = error.registers[0];
    "__asan_get_report_bp" => frame_pointer(error) = error.registers[1];
    "__asan_get_report_sp" => stack_pointer(error) = error.registers[2];
    "__asan_get_report_address" => address(error) = error.address;
    "__asan_get_report_access_type" => access_type(error) = error.is_write.into();
    "__asan_get_report_access_size" => access_size(error) = error.size;
}

entry_point!("__asan_get_report_description", 0, description);
extern "C" fn description() -> *const c_char {
    current_error().map_or(c"", |error| &error.kind).as_ptr()
}

entry_point!("__sanitizer_set_report_path", 1, set_path);
pub unsafe extern "C" fn set_path(path: *const c_char) {
    // SAFETY: the function's contract.
    log::set_path(unsafe { bytes_of(path) }.map(|path| Path::new(OsStr::from_bytes(path))));
}

entry_point!("__sanitizer_set_report_fd", 1, set_descriptor);
pub extern "C" fn set_descriptor(descriptor: usize) {
    log::set_descriptor(descriptor as c_int);
}

entry_point!("__sanitizer_get_report_path", 0, path);
entry_point!("__wrap___sanitizer_get_report_path", 0, path);
/// The program may keep the text, so it is never released.
extern "C" fn path() -> *const c_char {
    let destination = Destination::current();
    let path = destination.path().and_then(|path| CString::new(path.as_os_str().as_bytes()).ok());
    path.map_or(c"".as_ptr(), |path| path.into_raw())
}

entry_point!("__sanitizer_print_stack_trace", 0, report::print_backtrace);
entry_point!("__asan_describe_address", 1, report::describe_address);
