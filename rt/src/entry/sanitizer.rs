//! AddressSanitizer's public interface, for the code that programs keep behind `#if`.
//! `docs/migrating.md` lists what each call does here.

use std::ffi::{c_char, c_int};

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::symbols::Direction;

use super::malloc::{do_nothing, succeed};
use super::operators::owns_operators;
use crate::checks::bounds;
use crate::diagnosis::report;
use crate::memory::fake_stack::Frame;
use crate::memory::heap::{self, Block, Family, State};
use crate::memory::{fiber, poison, shadow};
use crate::sys::cpu::Caller;

/// Fills a result parameter, for which the caller may have passed null.
fn store_result<T>(place: Option<&mut T>, value: T) {
    if let Some(place) = place {
        *place = value;
    }
}

macro_rules! aliases {
    ($target:path: $($symbol:literal)*) => { $(entry_point!($symbol, 0, $target);)* };
}

// Container annotations would raise false alarms unless all code were checked. The rest describe
// AddressSanitizer's own internals.
aliases! {
    do_nothing:
    "__sanitizer_annotate_contiguous_container"
    "__sanitizer_annotate_double_ended_contiguous_container"
    "__sanitizer_copy_contiguous_container_annotations"
    "__sanitizer_contiguous_container_find_bad_address"
    "__sanitizer_double_ended_contiguous_container_find_bad_address"
    "__asan_handle_no_return" "__asan_print_accumulated_stats" "__asan_get_shadow_mapping"
    "__asan_suppress_fake_stack" "__asan_unsuppress_fake_stack" "__asan_update_allocation_context"
    "__asan_get_alloc_stack" "__asan_get_free_stack" "__asan_set_error_report_callback"
    "__asan_report_error" "__asan_report_present" "__asan_get_report_pc" "__asan_get_report_bp" "__asan_get_report_sp"
    "__asan_get_report_address" "__asan_get_report_access_type" "__asan_get_report_access_size"
    "__sanitizer_set_report_path" "__sanitizer_set_report_fd" "__sanitizer_get_report_path"
    "__sanitizer_sandbox_on_notify" "__sanitizer_report_error_summary"
    "__sanitizer_print_memory_profile" "__sanitizer_purge_allocator"
    "__sanitizer_install_malloc_and_free_hooks" "__sanitizer_get_module_and_offset_for_pc"
    "__sanitizer_get_heap_size" "__sanitizer_get_free_bytes" "__sanitizer_get_unmapped_bytes"
}
aliases! {
    succeed:
    "__sanitizer_verify_contiguous_container" "__sanitizer_verify_double_ended_contiguous_container"
    "__sanitizer_acquire_crash_state" "__asan_get_current_fake_stack"
}
aliases!(empty_text: "__asan_get_report_description" "__asan_locate_address");

extern "C" fn empty_text() -> *const c_char {
    c"".as_ptr()
}

entry_point!("__sanitizer_symbolize_pc", 4, symbolize_nothing);
entry_point!("__sanitizer_symbolize_global", 4, symbolize_nothing);
extern "C" fn symbolize_nothing(_: usize, _: usize, buffer: Option<&mut c_char>, size: usize) {
    if size > 0 {
        store_result(buffer, 0);
    }
}

entry_point!("__asan_poison_memory_region", 2, super::api::coretrace_poison);
entry_point!("__asan_unpoison_memory_region", 2, super::api::coretrace_unpoison);
entry_point!("__asan_region_is_poisoned", 2, super::api::coretrace_first_bad_byte);

entry_point!("__asan_address_is_poisoned", 1, is_poisoned);
extern "C" fn is_poisoned(address: usize) -> c_int {
    bounds::first_bad_byte(address, 1).is_some().into()
}

entry_point!("__asan_poison_cxx_array_cookie", 1, poison_array_cookie);
extern "C" fn poison_array_cookie(cookie: usize) {
    // Memory from the program's own operator would keep the mark when it is used again.
    if owns_operators()
        && heap::block_holding(cookie).is_some_and(|b| b.request.family == Family::NewArray)
    {
        poison::poison(cookie, GRANULE, Mark::ArrayCookie);
    }
}

entry_point!("__asan_load_cxx_array_cookie", 1, load_array_cookie);
unsafe extern "C" fn load_array_cookie(cookie: *const usize) -> usize {
    match shadow::mark(cookie as usize) {
        // SAFETY: the program was about to make this load itself.
        None | Some(Mark::ArrayCookie) => unsafe { cookie.read() },
        // A wrong `delete[]` must reach the allocator, without destroying elements that are not there.
        Some(_) => 0,
    }
}

entry_point!("__asan_addr_is_in_fake_stack", 4, frame_holding);
/// Lets a garbage collector that scans the real stack find the locals that we moved off it.
extern "C" fn frame_holding(
    _: usize,
    address: usize,
    start: Option<&mut usize>,
    end: Option<&mut usize>,
) -> usize {
    let Some(frame) = Frame::containing(address).filter(|frame| !frame.is_free()) else { return 0 };
    store_result(start, frame.range().start);
    store_result(end, frame.range().end);
    frame.owner()
}

entry_point!("__sanitizer_start_switch_fiber", 3, start_switch);
/// Frames belong to no particular stack, so there is nothing to save.
extern "C" fn start_switch(saved: Option<&mut usize>, bottom: usize, size: usize) {
    store_result(saved, 0);
    fiber::start_switch(bottom..bottom + size);
}

entry_point!("__sanitizer_finish_switch_fiber", 3, finish_switch);
extern "C" fn finish_switch(
    _: usize,
    old_bottom: Option<&mut usize>,
    old_size: Option<&mut usize>,
) {
    let old = fiber::finish_switch();
    store_result(old_bottom, old.start);
    store_result(old_size, old.len());
}

entry_point!("__asan_set_death_callback", 1, report::set_death_callback);
entry_point!("__sanitizer_set_death_callback", 1, report::set_death_callback);

entry_point!("__wrap___sanitizer_set_death_callback", 1, share_death_callback);
/// Beside UBSan's runtime, the shim has the linker send callers here, as either of us may end the
/// program.
extern "C" fn share_death_callback(callback: Option<extern "C" fn()>) {
    type Setter = extern "C" fn(Option<extern "C" fn()>);
    report::set_death_callback(callback);
    // SAFETY: that is the function's signature.
    let theirs = unsafe { optional_function!("__real___sanitizer_set_death_callback" => Setter) };
    if let Some(set) = theirs {
        set(callback);
    }
}

entry_point!("__sanitizer_print_stack_trace", 0, report::print_backtrace);
entry_point!("__asan_describe_address", 1, report::describe_address);

fn live_block(address: usize) -> Option<Block> {
    heap::block_holding(address).filter(|block| block.state == State::Live)
}

entry_point!("__sanitizer_get_ownership", 1, is_owned);
extern "C" fn is_owned(address: usize) -> c_int {
    live_block(address).is_some_and(|block| block.start == address).into()
}

entry_point!("__sanitizer_get_allocated_size", 1, allocated_size);
entry_point!("__sanitizer_get_allocated_size_fast", 1, allocated_size);
extern "C" fn allocated_size(address: usize) -> usize {
    live_block(address).map_or(0, |block| block.request.size)
}

entry_point!("__sanitizer_get_allocated_begin", 1, allocated_start);
extern "C" fn allocated_start(address: usize) -> usize {
    live_block(address)
        .filter(|block| block.range().contains(&address))
        .map_or(0, |block| block.start)
}

entry_point!("__sanitizer_get_estimated_allocated_size", 1, estimated_size);
extern "C" fn estimated_size(size: usize) -> usize {
    size
}

entry_point!("__sanitizer_get_current_allocated_bytes", 0, allocated_bytes);
extern "C" fn allocated_bytes() -> usize {
    heap::live_blocks().map(|block| block.request.size).sum()
}

entry_point!("__sanitizer_unaligned_load16", 1, load::<u16>);
entry_point!("__sanitizer_unaligned_load32", 1, load::<u32>);
entry_point!("__sanitizer_unaligned_load64", 1, load::<u64>);
unsafe extern "C" fn load<T>(source: *const T, caller: Caller) -> T {
    bounds::check(source as usize, size_of::<T>(), Direction::Read, caller);
    // SAFETY: the program asked for this access.
    unsafe { source.read_unaligned() }
}

entry_point!("__sanitizer_unaligned_store16", 2, store::<u16>);
entry_point!("__sanitizer_unaligned_store32", 2, store::<u32>);
entry_point!("__sanitizer_unaligned_store64", 2, store::<u64>);
unsafe extern "C" fn store<T>(target: *mut T, value: T, caller: Caller) {
    bounds::check(target as usize, size_of::<T>(), Direction::Write, caller);
    // SAFETY: the program asked for this access.
    unsafe { target.write_unaligned(value) };
}
