//! The functions of `coretrace.h`, which cbindgen writes from this file.
#![allow(dead_code, reason = "some constants are only for the header")]

use std::ffi::{c_char, c_int, c_void};

use coretrace_abi::shadow::Mark;

use crate::base::features::Feature;
use crate::base::{backtrace, lock, settings};
use crate::checks::{bounds, provenance, virtual_calls};
use crate::diagnosis::tracing;
use crate::memory::{heap, lookup, poison, stack_poison};
use crate::sys::cpu::untagged;
use crate::sys::thread;
use crate::tools::{leaks, scan};

/// The runtime's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes checked code report any access to the `size` bytes at `start`, as `use-after-poison`. Bytes
/// at the end stay accessible if later ones in the same aligned 8 bytes do.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_poison(start: *const c_void, size: usize) {
    if !settings::get().allows_poisoning {
        return;
    }
    let start = untagged(start as usize);
    let is_in_frame = stack_poison::note(start..start.saturating_add(size));
    // Nothing tells us when another allocator's block is released, so its poison would outlive it.
    let is_known = || !lock::any_held() && lookup::object_near(start).is_some();
    if is_in_frame || super::ownership::owns_malloc() || is_known() {
        // The memory may be a thread-local, whose poison ends with the thread.
        thread::arm_exit_hook();
        poison::poison(start, size, Mark::UserPoison);
    }
}

/// Undoes `coretrace_poison`, from the start of the aligned 8 bytes that hold `start`.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_unpoison(start: *const c_void, size: usize) {
    poison::unpoison(untagged(start as usize), size);
}

/// The first of the `size` bytes at `start` that checked code may not touch, or null if it may touch
/// them all. Reports nothing.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_first_bad_byte(start: *const c_void, size: usize) -> *const c_void {
    bounds::first_bad_byte(start as usize, size).unwrap_or(0) as _
}

/// Reports the blocks that are lost by now, and returns how many there are. Other threads are stopped
/// meanwhile, which can make their `poll` or `sleep` return early.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_check_leaks() -> usize {
    // The second call is this function's own, and the first is that of `suspended_at`.
    leaks::check_now(backtrace::suspended_at(|_| Some(2)))
}

/// Keeps the heap block that `pointer` is in, and what it leads to, from being reported as lost or
/// released by a scan.
#[unsafe(no_mangle)]
pub extern "C" fn coretrace_ignore_leak(pointer: *const c_void) {
    heap::restrict_leak_policy(untagged(pointer as usize), heap::LeakPolicy::Ignore);
}

/// Tracing calls.
pub const CT_FEATURE_TRACE: u64 = 1 << 0;
/// Reports of bad releases, heap overflows, use after free and leaks, and collection.
pub const CT_FEATURE_ALLOC: u64 = 1 << 1;
/// Reports of bad accesses and overlapping copies.
pub const CT_FEATURE_BOUNDS: u64 = 1 << 2;
/// The shadow, which is always on.
pub const CT_FEATURE_SHADOW: u64 = 1 << 3;
/// Following pointers into the middle of objects.
pub const CT_FEATURE_SHADOW_AGGR: u64 = 1 << 4;
/// Auto-free and collection.
pub const CT_FEATURE_AUTOFREE: u64 = 1 << 5;
/// Tracing allocations and releases.
pub const CT_FEATURE_ALLOC_TRACE: u64 = 1 << 6;
/// Warnings about virtual calls.
pub const CT_FEATURE_VTABLE_DIAG: u64 = 1 << 7;
/// Logging the first 200 calls.
pub const CT_FEATURE_EARLY_TRACE: u64 = 1 << 8;

const SWITCHABLE: [(u64, Feature); 8] = [
    (CT_FEATURE_TRACE, Feature::Trace),
    (CT_FEATURE_ALLOC_TRACE, Feature::AllocTrace),
    (CT_FEATURE_EARLY_TRACE, Feature::EarlyTrace),
    (CT_FEATURE_ALLOC, Feature::Alloc),
    (CT_FEATURE_BOUNDS, Feature::Bounds),
    (CT_FEATURE_SHADOW_AGGR, Feature::Aggressive),
    (CT_FEATURE_AUTOFREE, Feature::AutoFree),
    (CT_FEATURE_VTABLE_DIAG, Feature::VtableDiag),
];

/// The `CT_FEATURE_*` bits that are on. They start as the build and the environment chose.
#[unsafe(no_mangle)]
pub extern "C" fn ct_get_features() -> u64 {
    features_in_effect()
}

/// 1 if any of these `CT_FEATURE_*` bits is on, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn ct_is_enabled(features: u64) -> c_int {
    (features_in_effect() & features != 0).into()
}

/// Turns these `CT_FEATURE_*` bits on or off, for all threads. One that the build left out stays off.
/// None of the three `ct_` functions may be called from a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn ct_set_enabled(features: u64, enabled: c_int) {
    for (bit, feature) in SWITCHABLE {
        if features & bit != 0 {
            switch(feature, enabled != 0);
        }
    }
}

fn switch(feature: Feature, is_on: bool) {
    feature.choose(is_on);
    match feature {
        Feature::Aggressive => provenance::choose_mode(),
        Feature::Trace | Feature::AllocTrace | Feature::EarlyTrace => tracing::choose_mode(),
        // Calls were cached unchecked while it was off.
        Feature::VtableDiag if is_on => virtual_calls::forget_vtables(),
        // The caller may now hide its pointers, so a scan that has already begun must end first.
        Feature::Alloc | Feature::AutoFree if settings::get().scans && scan::is_possible() => {
            scan::wait_for_running_scan();
        }
        _ => {}
    }
}

fn features_in_effect() -> u64 {
    let on = SWITCHABLE.into_iter().filter(|(_, feature)| feature.is_in_effect());
    on.fold(CT_FEATURE_SHADOW, |bits, (bit, _)| bits | bit)
}
