//! What the C functions and the C++ operators share: recording the call, and judging a release.

use std::ffi::c_void;

use coretrace_abi::allocation::{DELETES_ANY_TYPE, DELETES_EXACT_TYPE, UserCall};
use coretrace_abi::kind::Kind;

use crate::base::callee::Callee;
use crate::base::{backtrace, modules, settings};
use crate::checks::allocation::{self, Failure};
use crate::checks::virtual_calls::starts_with_vptr;
use crate::diagnosis::finding::{Action, Finding, Release};
use crate::diagnosis::{report, tracing};
use crate::memory::allocation_context::{LEAK_CHECK_DISABLED, LIBRARY_CALLER, USER_ALLOCATION};
use crate::memory::heap::{self, Block, Contents, Family, LeakPolicy, Request, State};
use crate::memory::object::Object;
use crate::memory::{lookup, unwritten, watchers};
use crate::sys::cpu::{Caller, LiveCall, untagged};
use crate::tools::{heap_hooks, memory_limit};

/// The fast path of [`allocate`], for a small block from a backtrace that was seen lately. The
/// entry points try it first and otherwise jump to the slow path, so that they need no frame.
#[inline(always)]
pub fn allocate_fast(size: usize, family: Family, call: LiveCall) -> Option<*mut c_void> {
    allocate_fast_with(unwritten::filler(), size, family, call)
}

#[inline(always)]
pub fn allocate_fast_with(
    filler: u64,
    size: usize,
    family: Family,
    call: LiveCall,
) -> Option<*mut c_void> {
    let unusual = LIBRARY_CALLER.get().return_address | LEAK_CHECK_DISABLED.get() as usize;
    if size > heap::LARGEST_ON_FAST_PATH || unusual != 0 || watchers::any() {
        return None;
    }
    let (backtrace, leak_policy) = (backtrace::recognize(call)?, LeakPolicy::ReportOrRelease);
    let by_user = UserCall::decode(USER_ALLOCATION.get()).is_some();
    let request = Request { size, alignment: None, family, by_user, leak_policy, backtrace };
    let start = heap::allocate_fast(request, filler)?;
    USER_ALLOCATION.set(0);
    Some(start as _)
}

/// The fast path of [`release`], for a small block with which nothing is wrong.
#[inline(always)]
pub fn release_fast(address: usize, release: Release, call: LiveCall) -> bool {
    !watchers::any()
        && heap::release_fast(
            address,
            #[inline(always)]
            move || backtrace::recognize(call),
            #[inline(always)]
            move |block| release.mismatch(block).is_none(),
        )
        .is_some()
}

/// Returns null if the block cannot be had, and that is not fatal. Only a block for `calloc` is zeroed.
#[inline(never)]
pub fn allocate(
    size: usize,
    alignment: Option<usize>,
    family: Family,
    callee: Option<Callee>,
    failure: Failure,
    call: LiveCall,
) -> *mut c_void {
    let user_call = UserCall::decode(USER_ALLOCATION.take());
    let (by_user, outer) = (user_call.is_some(), LIBRARY_CALLER.get());
    let backtrace =
        if by_user || outer.return_address == 0 || settings::get().records_library_frames {
            backtrace::record_live(call)
        } else {
            backtrace::record(outer)
        };
    if let Some(callee) = callee {
        backtrace.note_callee(callee);
    }
    let contents = if callee == Some(Callee::Calloc) { Contents::Zeroes } else { Contents::Any };
    let leak_policy = if LEAK_CHECK_DISABLED.get() > 0 {
        LeakPolicy::Ignore
    } else {
        LeakPolicy::ReportOrRelease
    };
    let request = Request { size, alignment, family, by_user, leak_policy, backtrace };
    let is_past_soft_limit = memory_limit::is_past_soft_limit();
    let is_allowed = !is_past_soft_limit && size <= settings::get().largest_allocation;
    let start = if is_allowed { heap::allocate(request, contents) } else { None };
    let Some(start) = start else {
        let function = callee.map_or(family.usual_allocator(), Callee::name);
        let shortage = allocation::shortage(size, is_past_soft_limit);
        allocation::refuse(shortage, function, failure, call.caller());
        return std::ptr::null_mut();
    };
    if contents == Contents::Any {
        // SAFETY: the block is new.
        unsafe { unwritten::fill_block(start, 0, size) };
    }
    if tracing::sees_heap() {
        tracing::heap::allocated(start, &request, user_call);
    }
    heap_hooks::after_allocation(start, size);
    start as _
}

#[inline(never)]
pub fn release(block: *mut c_void, release: Release, call: LiveCall) {
    let address = untagged(block as usize);
    if address != 0 && !heap_hooks::before_release(address) {
        return;
    }
    if tracing::sees_heap() {
        trace_release(address, release, call.caller());
    }
    if address != 0 && !try_release(address, call, |block| release.mismatch(block).is_none()) {
        release_suspect(address, release, call);
    }
}

/// Traces a release before it happens, since another thread may get the same address at once. A bad
/// release gets a report instead.
#[cold]
fn trace_release(address: usize, release: Release, caller: Caller) {
    match heap::block_holding(address) {
        Some(block) if block.is_live_at(address) => {
            tracing::heap::released(&block, release, caller);
        }
        None if address == 0 => tracing::heap::released_null(release, caller),
        _ => {}
    }
}

#[inline(always)]
fn try_release(address: usize, call: LiveCall, is_allowed: impl FnOnce(&Block) -> bool) -> bool {
    heap::release(address, backtrace::record_live(call), is_allowed)
}

#[cold]
#[inline(never)]
fn release_suspect(address: usize, release: Release, call: LiveCall) {
    if releasable_block(address, release, call.caller()).is_some() {
        try_release(address, call, |_| true);
    }
}

/// Reports whatever is wrong with this release. Returns the block if it can go ahead regardless.
#[inline]
pub fn releasable_block(address: usize, release: Release, caller: Caller) -> Option<Block> {
    let block = heap::block_holding(address);
    let live = block.filter(|block| block.is_live_at(address));
    let (kind, block) = match (live, block) {
        (Some(block), _) => (
            release.mismatch(&block).filter(|&kind| {
                is_checked(kind)
                    && !is_deleted_by_its_base(kind, &block)
                    && !may_be_private_operator(&block, release, caller)
            }),
            live,
        ),
        (None, Some(old)) if old.start == address && old.state != State::Live => {
            (Some(Kind::DoubleFree), block)
        }
        (None, Some(block)) if is_off_by_cookie(&block, address, release) => {
            (Some(Kind::AllocDeallocMismatch), Some(block))
        }
        _ => (Some(Kind::InvalidFree), block),
    };
    if let Some(kind) = kind {
        let object = block.map(Object::from).or_else(|| lookup::object_holding(address));
        let action = Action::Release(release);
        report::submit(Finding { kind, action, address, object, library_function: None }, caller);
    }
    live
}

fn is_checked(mismatch: Kind) -> bool {
    match mismatch {
        Kind::NewDeleteTypeMismatch => settings::get().checks_deleted_type,
        _ => settings::get().checks_release_family,
    }
}

/// Whether a size mismatch is innocent. `::delete` through a base with a virtual destructor passes
/// the base's size. Checked code says whether it does that. In other code, the release of any
/// polymorphic object may be one.
#[cold]
fn is_deleted_by_its_base(mismatch: Kind, block: &Block) -> bool {
    mismatch == Kind::NewDeleteTypeMismatch
        && match USER_ALLOCATION.get() {
            DELETES_ANY_TYPE => true,
            DELETES_EXACT_TYPE => false,
            _ => block.request.size >= size_of::<usize>() && starts_with_vptr(block.start),
        }
}

/// An unchecked library may have its own hidden `new` and `delete` on top of `malloc`. Its objects
/// then rightly meet our operators, and ours meet its `free`.
#[cold]
fn may_be_private_operator(block: &Block, release: Release, caller: Caller) -> bool {
    let c_caller = match (block.request.family, release.family) {
        (Family::Malloc, _) if block.request.by_user => return false,
        (Family::Malloc, _) => {
            // The C library has no operators, so what counts is who called it.
            let library = modules::shared_c_library().unwrap_or_default();
            block.request.backtrace.frames().iter().copied().find(|at| !library.contains(at))
        }
        (_, Family::Malloc) => Some(caller.return_address),
        _ => return false,
    };
    !c_caller.is_some_and(modules::is_checked)
}

/// Whether the pointer is off by an array cookie. `new[]` puts that count before elements that have
/// a destructor, and `delete[]` steps back over it.
#[cold]
fn is_off_by_cookie(block: &Block, address: usize, release: Release) -> bool {
    let cookie = match (block.request.family, release.family) {
        (Family::NewArray, Family::NewArray) => return false,
        (Family::NewArray, _) => address.wrapping_sub(block.start),
        (_, Family::NewArray) => block.start.wrapping_sub(address),
        _ => return false,
    };
    let largest = block.request.alignment.unwrap_or(heap::MIN_ALIGNMENT);
    block.state == State::Live
        && cookie.is_power_of_two()
        && (size_of::<usize>()..=largest).contains(&cookie)
}
