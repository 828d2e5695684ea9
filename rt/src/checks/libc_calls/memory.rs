//! The calls that change the address space.

use std::ffi::c_int;

use coretrace_abi::libc_calls::{Rule, slot};

use super::Call;
use crate::base::backtrace;
use crate::base::depot::BacktraceId;
use crate::diagnosis::tracing;
use crate::memory::mappings::{self, whole_pages};
use crate::sys::c_arguments::maps_at_fixed_address;
use crate::sys::memory::{current_break, page_size};

pub fn before(call: &mut Call, rule: Rule) {
    match rule {
        // Once the pages are gone, another thread may get them at any moment.
        Rule::Unmap if call.argument(0).is_multiple_of(page_size()) => {
            if tracing::sees_heap() {
                let start = call.argument(0);
                tracing::heap::unmapping(
                    start..start.saturating_add(call.argument(1)),
                    call.caller,
                );
            }
            mappings::remove(whole_pages(call.argument(0), call.argument(1)));
        }
        Rule::SetBreak => call.slots[slot::SCRATCH] = current_break(),
        _ => {}
    }
}

/// Records what a successful call has changed.
pub fn after(call: &Call, rule: Rule, result: usize) {
    let backtrace = backtrace::record(call.caller);
    let first = call.argument(0);
    if tracing::sees_heap() {
        trace_success(call, rule, result, backtrace);
    }
    let move_break = |old: usize, new: usize| {
        mappings::extend(old..new, backtrace);
        mappings::remove(new..old);
    };
    match rule {
        Rule::Map => mappings::add(
            whole_pages(result, call.argument(1)),
            backtrace,
            maps_at_fixed_address(call.argument(3) as c_int),
        ),
        Rule::Remap => {
            mappings::remove(whole_pages(first, call.argument(1)));
            mappings::add(whole_pages(result, call.argument(2)), backtrace, false);
        }
        Rule::MoveBreak => move_break(result, result.wrapping_add(first)),
        _ => move_break(call.slots[slot::SCRATCH], first),
    }
}

fn trace_success(call: &Call, rule: Rule, result: usize, backtrace: BacktraceId) {
    let first = call.argument(0);
    match rule {
        Rule::Map => tracing::heap::mapped("mmap", result, call.argument(1), backtrace),
        Rule::Remap => {
            tracing::heap::unmapping(first..first + call.argument(1), call.caller);
            tracing::heap::mapped("mmap", result, call.argument(2), backtrace);
        }
        Rule::MoveBreak if first == 0 => {}
        Rule::MoveBreak if first as isize > 0 => {
            tracing::heap::mapped("sbrk", result, first, backtrace)
        }
        Rule::MoveBreak => tracing::heap::break_set(result.wrapping_add(first), backtrace),
        _ => tracing::heap::break_set(first, backtrace),
    }
}
