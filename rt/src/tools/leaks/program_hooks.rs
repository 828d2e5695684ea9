//! The functions that a program defines to steer LeakSanitizer, and so us.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;

pub fn is_turned_off() -> bool {
    let address = weak_address!("__lsan_is_turned_off");
    // SAFETY: that is the function's signature, and a missing one is null.
    let hook: Option<extern "C" fn() -> c_int> = unsafe { transmute(address) };
    hook.is_some_and(|hook| hook() != 0)
}

pub fn default_suppressions() -> String {
    let address = weak_address!("__lsan_default_suppressions");
    // SAFETY: as above, and it returns a C string or null.
    let text = unsafe {
        let hook: Option<extern "C" fn() -> *const c_char> = transmute(address);
        hook.map(|hook| hook()).filter(|text| !text.is_null()).map(|text| CStr::from_ptr(text))
    };
    text.unwrap_or_default().to_string_lossy().into_owned()
}
