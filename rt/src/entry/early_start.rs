//! Starts the shared runtime before the constructors of other libraries.
//!
//! The loader would often run ours last. By then a library may have kept the address of a function that
//! later gets a wrapper, or have started a thread, which rules wrappers out. But each library's `_init`
//! calls `__gmon_start__` before its constructors, if anything defines that. It is meant for `gprof`.
//!
//! `-z initfirst` would not do. It runs before the executable has started UBSan's runtime, and only one
//! library can have it, which before glibc 2.34 must be libpthread.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys::process::Environment;
use crate::sys::{loader, ubsan};

entry_point!("__gmon_start__", 0, before_library);
extern "C" fn before_library() {
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    // A runtime that was loaded later than the C library wraps nothing, and so has no need to hurry.
    if !loader::is_before_c_library() {
        return;
    }
    if let Some(environment) = Environment::current()
        && !HAS_TRIED.swap(true, Relaxed)
        && !ubsan::may_start_later()
    {
        super::loading::construct(0, std::ptr::null(), environment);
    }
    if let Some(address) = next_definition!("__gmon_start__") {
        // SAFETY: that is the function's signature.
        unsafe { std::mem::transmute::<usize, extern "C" fn()>(address)() };
    }
}
