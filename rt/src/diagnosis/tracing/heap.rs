//! Decides which allocations and releases are traced. Call these only if [`super::sees_heap`].
//!
//! A recording takes every heap block. The text has those that the user allocated, and mappings.

use std::ops::Range;

use coretrace_abi::allocation::UserCall;
use coretrace_abi::recording::Kind;

use super::heap_text::{self as text, Old};
use super::mode::sees_heap;
use super::{current, sites};
use crate::base::depot::BacktraceId;
use crate::base::{modules, recording};
use crate::diagnosis::finding::Release;
use crate::diagnosis::symbols;
use crate::memory::allocation_context::USER_ALLOCATION;
use crate::memory::heap::{self, Block, Request};
use crate::memory::mappings;
use crate::memory::object::Storage;
use crate::sys::cpu::Caller;

fn in_text(body: impl FnOnce()) {
    if !recording::is_open() && !symbols::is_in_use_by_thread() {
        current::exclusively(body);
    }
}

fn record(kind: Kind, request: &Request) {
    if recording::is_open() && !symbols::is_in_use_by_thread() {
        current::with(|tracer| {
            tracer.record(kind, sites::name(request.backtrace), Some(request.size as u64))
        });
    }
}

#[cold]
pub fn allocated(start: usize, request: &Request, call: Option<UserCall>) {
    record(Kind::Allocate, request);
    if let Some(call) = call.filter(|call| !call.c_function().is_some_and(is_realloc)) {
        in_text(|| text::allocated(start, request, call));
    }
}

#[cold]
pub fn released(block: &Block, release: Release, caller: Caller) {
    record(Kind::Release, &block.request);
    in_text(|| {
        let is_shown = block.request.by_user || modules::is_checked(caller.return_address);
        if is_shown && !is_realloc(release.function) {
            text::released(block, release.family, caller);
        }
    });
}

/// Records a release by auto-free or collection, which write their own lines of text. This may be
/// called whether or not tracing is on.
pub fn released_by_runtime(block: &Block) {
    if sees_heap() {
        record(Kind::Release, &block.request);
    }
}

#[cold]
pub fn released_null(release: Release, caller: Caller) {
    in_text(|| {
        if modules::is_checked(caller.return_address) {
            text::released_null(release.family);
        }
    });
}

fn is_realloc(function: &str) -> bool {
    function.starts_with("realloc")
}

/// Traces a `realloc`. `reallocate` makes the call, and returns its result.
#[cold]
pub fn reallocating(
    start: usize,
    size: usize,
    caller: Caller,
    reallocate: impl FnOnce() -> usize,
) -> usize {
    let old = heap::block_holding(start).filter(|block| block.is_live_at(start));
    let is_users = UserCall::decode(USER_ALLOCATION.get()).is_some()
        || old.is_some_and(|block| block.request.by_user);
    let new = reallocate();
    if is_users {
        let old = Old { start, size: old.map_or(0, |block| block.request.size) };
        in_text(|| text::reallocated(old, new, size, caller));
    }
    new
}

#[cold]
pub fn mapped(label: &str, start: usize, size: usize, backtrace: BacktraceId) {
    in_text(|| text::mapped(label, start, size, backtrace));
}

/// Call while the pages are still on record.
#[cold]
pub fn unmapping(range: Range<usize>, caller: Caller) {
    in_text(|| {
        let made_at = match mappings::holding(range.start).map(|object| object.storage) {
            Some(Storage::Mapping(backtrace)) => Some(backtrace),
            _ => None,
        };
        text::unmapped(range, made_at, caller);
    });
}

#[cold]
pub fn break_set(address: usize, backtrace: BacktraceId) {
    in_text(|| text::break_set(address, backtrace));
}
