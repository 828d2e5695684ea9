//! LeakSanitizer's public interface.

use std::ffi::c_int;

use crate::base::backtrace;
use crate::memory::allocation_context::LEAK_CHECK_DISABLED;
use crate::memory::root_regions;
use crate::sys::cpu::{Caller, untagged};
use crate::tools::leaks;
use crate::tools::scan::Resumption;

entry_point!("__lsan_disable", 0, change_depth::<1>);
entry_point!("__lsan_enable", 0, change_depth::<-1>);
extern "C" fn change_depth<const STEP: i32>() {
    LEAK_CHECK_DISABLED.update(|depth| depth.saturating_add_signed(STEP));
}

entry_point!("__lsan_ignore_object", 1, super::api::coretrace_ignore_leak);

fn region(start: usize, size: usize) -> std::ops::Range<usize> {
    untagged(start)..untagged(start).saturating_add(size)
}

entry_point!("__lsan_register_root_region", 2, register_root_region);
extern "C" fn register_root_region(start: usize, size: usize) {
    root_regions::register(region(start, size));
}

entry_point!("__lsan_unregister_root_region", 2, unregister_root_region);
extern "C" fn unregister_root_region(start: usize, size: usize) {
    leaks::withdraw_root_region(region(start, size));
}

entry_point!("__lsan_do_leak_check", 0, check_finally);
extern "C" fn check_finally(caller: Caller) {
    leaks::check_finally(|| backtrace::suspended_caller(caller), Resumption::AtOnce);
}

entry_point!("__lsan_do_recoverable_leak_check", 0, check_now);
extern "C" fn check_now(caller: Caller) -> c_int {
    (leaks::check_now(backtrace::suspended_caller(caller)) > 0).into()
}
