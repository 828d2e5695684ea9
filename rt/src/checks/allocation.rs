//! Decides whether an allocation that cannot be made is an error, or only fails.

use crate::base::settings::{self, LARGEST_SANE_ALLOCATION};
use crate::base::{backtrace, lock, log};
use crate::diagnosis::finding::{Finding, Refusal};
use crate::diagnosis::report;
use crate::memory::lookup;
use crate::sys::cpu::Caller;

/// How a function tells its caller that it has no block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    ReturnsNull,
    Throws,
}

/// Call before `function` fails. If this returns, it goes on to fail as the library's would.
#[cold]
#[inline(never)]
pub fn refuse(refusal: Refusal, function: &'static str, failure: Failure, caller: Caller) {
    let settings = settings::get();
    let fails_as_plain = settings.allocator_may_return_null && !settings.allocates_as_sanitizer;
    // A program may probe with a huge size, which AddressSanitizer lets pass wherever the optimizer
    // removes the call. We keep every call.
    if fails_as_plain || failure == Failure::Throws && backtrace::has_handler_for(c"St9bad_alloc") {
        return;
    }
    if !settings.allocator_may_return_null {
        return report::submit(refusal.of_call(function), caller);
    }
    if let Refusal::TooBig { size, .. } = refusal
        && !lock::any_held()
    {
        // Test harnesses know this line, and filter it out.
        log::write_as_sanitizer(|tool| {
            format!("WARNING: {tool} failed to allocate {size:#x} bytes")
        });
    }
    // A sanitizer's `new` never throws, so this is an error even though other allocations may fail.
    if failure == Failure::Throws
        && let Refusal::TooBig { size, .. }
        | Refusal::Alignment { size, .. }
        | Refusal::OutOfMemory { size }
        | Refusal::PastSoftLimit { size } = refusal
    {
        report::submit(Refusal::OutOfMemory { size }.of_call(function), caller);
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
