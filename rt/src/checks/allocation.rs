//! Decides whether an allocation that cannot be made is an error, or only fails.

use coretrace_abi::options::Switch;

use crate::base::settings::{self, LARGEST_SANE_ALLOCATION};
use crate::base::{lock, log, modules};
use crate::diagnosis::finding::{Finding, Refusal};
use crate::diagnosis::report;
use crate::memory::lookup;
use crate::sys::cpu::Caller;

/// Call before `function` fails. If this returns, it goes on to fail as the C library's would.
#[cold]
#[inline(never)]
pub fn refuse(refusal: Refusal, function: &'static str, caller: Caller) {
    let settings = settings::get();
    if !settings.allocator_may_return_null {
        report::submit(refusal.of_call(function), caller);
    } else if let Refusal::TooBig { size, .. } = refusal
        && settings.allocates_as_sanitizer
        && !lock::any_held()
    {
        // Test harnesses know this line, and filter it out.
        log::write_as_sanitizer(|tool| {
            format!("WARNING: {tool} failed to allocate {size:#x} bytes")
        });
    }
}

/// Why `size` bytes were not to be had.
#[cold]
pub fn shortage(size: usize, is_past_soft_limit: bool) -> Refusal {
    let limit = settings::get().largest_allocation.min(LARGEST_SANE_ALLOCATION);
    match size {
        _ if size > limit => Refusal::TooBig { size, limit },
        _ if is_past_soft_limit => Refusal::PastSoftLimit { size },
        _ => Refusal::OutOfMemory { size },
    }
}

/// Whether a call must fail whose alignment breaks its function's rule, although glibc allows it.
pub fn is_strict_about_alignment() -> bool {
    let settings = settings::get();
    settings.allocates_as_sanitizer || !settings.allocator_may_return_null
}

/// Whether the program has a handler for a `new` that fails. It may then probe with a huge size, which
/// AddressSanitizer lets pass wherever the optimizer removes the call. We keep every call.
pub fn may_new_fail() -> bool {
    !lock::any_held() && modules::any_built_with(Switch::CatchesBadAlloc)
}

/// Call when a `new` that must not return null has no block. A sanitizer's never throws, so there this
/// is an error even if other allocations may fail.
#[cold]
pub fn before_throwing(size: usize, function: &'static str, caller: Caller) {
    let settings = settings::get();
    if settings.allocates_as_sanitizer && settings.allocator_may_return_null && !may_new_fail() {
        report::submit(Refusal::OutOfMemory { size }.of_call(function), caller);
    }
}

/// Reports that the size was asked of `address`, at which no live block starts.
#[cold]
pub fn refuse_size_query(address: usize, caller: Caller) {
    if address != 0 && settings::get().checks_usable_size && !lock::any_held() {
        let finding = Refusal::NotABlock.of_call("malloc_usable_size");
        report::submit(
            Finding { address, object: lookup::object_near(address), ..finding },
            caller,
        );
    }
}
