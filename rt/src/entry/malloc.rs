//! The `malloc` family, with glibc's behaviour in the corners.

use std::ffi::{c_int, c_void};
use std::ptr::{self, null_mut};

use super::allocation::{
    allocate, allocate_fast, allocate_fast_with, releasable_block, release, release_fast,
};
use super::ownership::{is_known_to_own_malloc, owns_malloc};
use crate::base::backtrace;
use crate::base::callee::Callee;
use crate::checks::allocation::Failure::ReturnsNull;
use crate::checks::allocation::{self, is_strict_about_alignment};
use crate::diagnosis::finding::{Refusal, Release};
use crate::diagnosis::tracing;
use crate::memory::heap::{self, Family};
use crate::memory::unwritten;
use crate::sys::cpu::{LiveCall, untagged};
use crate::sys::errno;
use crate::sys::interpose::process_heap;
use crate::sys::memory::page_size;

/// Where the program has its own allocator, or wraps some of these functions, a call goes where it
/// would have gone without us.
macro_rules! defer_unless_ours {
    ($symbol:literal($($argument:ident: $ty:ty),*) -> $result:ty) => {
        if !owns_malloc() && let Some(address) = next_definition!($symbol) {
            // SAFETY: this is the function's signature.
            let next: extern "C" fn($($ty),*) -> $result = unsafe { std::mem::transmute(address) };
            return next($($argument),*);
        }
    };
}

#[cold]
fn fail(error: c_int) -> *mut c_void {
    errno::set(error);
    null_mut()
}

/// Fails a call for its arguments alone.
#[cold]
#[inline(never)]
fn refuse(refusal: Refusal, callee: Callee, call: LiveCall) -> *mut c_void {
    allocation::refuse(refusal, callee.name(), ReturnsNull, call.caller());
    let is_invalid = matches!(refusal, Refusal::Alignment { .. });
    fail(if is_invalid { errno::INVALID_ARGUMENT } else { errno::OUT_OF_MEMORY })
}

#[inline(always)]
fn allocate_or_fail(
    size: usize,
    alignment: Option<usize>,
    callee: Option<Callee>,
    call: LiveCall,
) -> *mut c_void {
    let block = allocate(size, alignment, Family::Malloc, callee, ReturnsNull, call);
    if block.is_null() { fail(errno::OUT_OF_MEMORY) } else { block }
}

entry_point!("malloc", 1, malloc, with_stack);
#[inline(never)]
pub extern "C" fn malloc(size: usize, call: LiveCall) -> *mut c_void {
    if is_known_to_own_malloc()
        && let Some(block) = allocate_fast(size, Family::Malloc, call)
    {
        return block;
    }
    malloc_slow(size, call)
}

#[cold]
#[inline(never)]
extern "C" fn malloc_slow(size: usize, call: LiveCall) -> *mut c_void {
    defer_unless_ours!("malloc"(size: usize) -> *mut c_void);
    allocate_or_fail(size, None, None, call)
}

// `free_sized` and `free_aligned_sized` are left to a C library that has them, where they jump here.
entry_point!("free", 1, free, with_stack);
#[inline(never)]
extern "C" fn free(block: *mut c_void, call: LiveCall) {
    let release = Release::by(Family::Malloc, "free");
    if !(is_known_to_own_malloc()
        && (block.is_null() && !tracing::sees_heap()
            || release_fast(block as usize, release, call)))
    {
        free_slow(block, call);
    }
}

#[cold]
#[inline(never)]
extern "C" fn free_slow(block: *mut c_void, call: LiveCall) {
    defer_unless_ours!("free"(block: *mut c_void) -> ());
    release(block, Release::by(Family::Malloc, "free"), call);
}

/// Calls the process's `free`, whoever provides it.
pub extern "C" fn free_through_symbol(block: *mut c_void, call: LiveCall) {
    if owns_malloc() {
        free(block, call);
    } else {
        // SAFETY: the block is our caller's.
        unsafe { process_heap::free(block) };
    }
}

entry_point!("calloc", 2, calloc, with_stack);
extern "C" fn calloc(count: usize, size: usize, call: LiveCall) -> *mut c_void {
    defer_unless_ours!("calloc"(count: usize, size: usize) -> *mut c_void);
    let Some(size) = count.checked_mul(size) else {
        return refuse(Refusal::SizeOverflow { count, size }, Callee::Calloc, call);
    };
    new_block(size, Callee::Calloc, call)
}

entry_point!("realloc", 2, realloc, with_stack);
extern "C" fn realloc(old: *mut c_void, size: usize, call: LiveCall) -> *mut c_void {
    defer_unless_ours!("realloc"(old: *mut c_void, size: usize) -> *mut c_void);
    reallocate(old, size, Callee::Realloc, call)
}

#[inline(always)]
fn reallocate(old: *mut c_void, size: usize, callee: Callee, call: LiveCall) -> *mut c_void {
    let old = old.map_addr(untagged);
    if tracing::sees_heap() {
        let reallocate = || move_block(old, size, callee, call) as usize;
        return tracing::heap::reallocating(old as usize, size, call.caller(), reallocate) as _;
    }
    move_block(old, size, callee, call)
}

/// Moves the block for `realloc`. It never resizes in place, so that every stale pointer is caught.
#[inline(always)]
fn move_block(old: *mut c_void, size: usize, callee: Callee, call: LiveCall) -> *mut c_void {
    if old.is_null() {
        return new_block(size, callee, call);
    }
    let by_realloc = Release::by(Family::Malloc, "realloc");
    let usual = heap::usual_block_at(old as usize).filter(|it| by_realloc.mismatch(it).is_none());
    let Some(block) = usual.or_else(|| releasable_block(old as usize, by_realloc, call.caller()))
    else {
        return fail(errno::OUT_OF_MEMORY);
    };
    let mut new = null_mut();
    if size > 0 {
        new = new_block(size, callee, call);
        if new.is_null() {
            return new;
        }
        // SAFETY: both blocks are live and at least this large.
        unsafe {
            let kept = size.min(block.request.size);
            if size > unwritten::LARGEST_FILLED_BLOCK {
                unwritten::fill_block(new as usize, kept, size);
            }
            ptr::copy_nonoverlapping(old, new, kept);
        }
    } else {
        // The release makes the backtrace known to the fast paths, for allocations too.
        backtrace::record_live(call).note_callee(callee);
    }
    let matching = Release::matching(&block, "realloc");
    if !release_fast(old as usize, matching, call) {
        release(old, matching, call);
    }
    new
}

#[inline(never)]
fn new_block(size: usize, callee: Callee, call: LiveCall) -> *mut c_void {
    let filler = if callee == Callee::Calloc { 0 } else { unwritten::filler() };
    allocate_fast_with(filler, size, Family::Malloc, call)
        .unwrap_or_else(|| allocate_or_fail(size, None, Some(callee), call))
}

entry_point!("reallocarray", 3, reallocarray, with_stack);
extern "C" fn reallocarray(
    old: *mut c_void,
    count: usize,
    size: usize,
    call: LiveCall,
) -> *mut c_void {
    match count.checked_mul(size) {
        None => refuse(Refusal::SizeOverflow { count, size }, Callee::Reallocarray, call),
        Some(size) if owns_malloc() => reallocate(old, size, Callee::Reallocarray, call),
        // SAFETY: the block is our caller's.
        Some(size) => unsafe { process_heap::realloc(old, size) },
    }
}

entry_point!("memalign", 2, memalign, with_stack);
pub extern "C" fn memalign(alignment: usize, size: usize, call: LiveCall) -> *mut c_void {
    aligned(alignment, size, Callee::Memalign, call)
}

#[inline(never)]
fn aligned(alignment: usize, size: usize, callee: Callee, call: LiveCall) -> *mut c_void {
    defer_unless_ours!("memalign"(alignment: usize, size: usize) -> *mut c_void);
    let keeps_the_rule = match callee {
        Callee::AlignedAlloc => alignment.is_power_of_two() && size.is_multiple_of(alignment),
        _ => alignment.is_power_of_two() || alignment == 0,
    };
    let is_allowed = keeps_the_rule || !is_strict_about_alignment();
    match alignment.checked_next_power_of_two().filter(|_| is_allowed) {
        Some(alignment) => allocate_or_fail(size, Some(alignment), Some(callee), call),
        None => refuse(Refusal::Alignment { alignment, size }, callee, call),
    }
}

entry_point!("aligned_alloc", 2, aligned_alloc, with_stack);
extern "C" fn aligned_alloc(alignment: usize, size: usize, call: LiveCall) -> *mut c_void {
    defer_unless_ours!("aligned_alloc"(alignment: usize, size: usize) -> *mut c_void);
    aligned(alignment, size, Callee::AlignedAlloc, call)
}

entry_point!("posix_memalign", 3, posix_memalign, with_stack);
unsafe extern "C" fn posix_memalign(
    result: *mut *mut c_void,
    alignment: usize,
    size: usize,
    call: LiveCall,
) -> c_int {
    defer_unless_ours!("posix_memalign"(result: *mut *mut c_void, alignment: usize, size: usize) -> c_int);
    if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
        let refusal = Refusal::Alignment { alignment, size };
        allocation::refuse(refusal, Callee::PosixMemalign.name(), ReturnsNull, call.caller());
        return errno::INVALID_ARGUMENT;
    }
    let block = aligned(alignment, size, Callee::PosixMemalign, call);
    if block.is_null() {
        return errno::OUT_OF_MEMORY;
    }
    // SAFETY: the function's contract.
    unsafe { result.write(block) };
    0
}

entry_point!("valloc", 1, valloc, with_stack);
extern "C" fn valloc(size: usize, call: LiveCall) -> *mut c_void {
    aligned(page_size(), size, Callee::Valloc, call)
}

entry_point!("pvalloc", 1, pvalloc, with_stack);
extern "C" fn pvalloc(size: usize, call: LiveCall) -> *mut c_void {
    let count = size.max(1).div_ceil(page_size());
    match count.checked_mul(page_size()) {
        Some(size) => aligned(page_size(), size, Callee::Pvalloc, call),
        None => refuse(Refusal::SizeOverflow { count, size: page_size() }, Callee::Pvalloc, call),
    }
}

entry_point!("malloc_usable_size", 1, malloc_usable_size, with_stack);
/// The size asked for: one byte more would be an overflow.
extern "C" fn malloc_usable_size(block: usize, call: LiveCall) -> usize {
    match is_known_to_own_malloc().then(|| heap::usual_block_at(block)).flatten() {
        Some(usual) => usual.request.size,
        None => malloc_usable_size_slow(block, call),
    }
}

#[cold]
#[inline(never)]
extern "C" fn malloc_usable_size_slow(block: usize, call: LiveCall) -> usize {
    defer_unless_ours!("malloc_usable_size"(block: usize) -> usize);
    let block = untagged(block);
    let Some(ours) = heap::block_holding(block).filter(|ours| ours.is_live_at(block)) else {
        allocation::refuse_size_query(block, call.caller());
        return 0;
    };
    ours.request.size
}

// These tune and describe glibc's heap, which is empty. They exist so that a static link does not
// pull that heap in, and with it a `malloc` that would override ours.
entry_point!("mallopt", 0, succeed);
entry_point!("malloc_trim", 0, do_nothing);
entry_point!("malloc_stats", 0, do_nothing);
entry_point!("malloc_info", 0, do_nothing);
entry_point!("mallinfo", 1, empty_statistics::<c_int>);
entry_point!("mallinfo2", 1, empty_statistics::<usize>);

pub extern "C" fn succeed() -> usize {
    1
}

pub extern "C" fn do_nothing() -> usize {
    0
}

#[repr(C)]
struct Statistics<T>([T; 10]);

extern "C" fn empty_statistics<T: Default>() -> Statistics<T> {
    Statistics(Default::default())
}
