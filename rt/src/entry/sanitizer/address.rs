//! `<sanitizer/asan_interface.h>`: poison, objects and the fake stack.

use std::ffi::{c_char, c_int};

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT, Mark};
use coretrace_abi::target::HOST;

use super::results::{store, store_text};
use crate::base::backtrace;
use crate::base::depot::BacktraceId;
use crate::checks::bounds;
use crate::entry::api;
use crate::entry::malloc::succeed;
use crate::entry::operators::owns_operators;
use crate::memory::fake_stack::{self, Frame};
use crate::memory::heap::{self, Block, Family, State};
use crate::memory::object::Storage;
use crate::memory::{lookup, poison, shadow, thread_stacks};
use crate::sys::cpu::{Caller, untagged};
use crate::sys::thread;
use crate::tools::heap_profile;

entry_point!("__asan_poison_memory_region", 2, api::coretrace_poison);
entry_point!("__asan_unpoison_memory_region", 2, api::coretrace_unpoison);
entry_point!("__asan_region_is_poisoned", 2, api::coretrace_first_bad_byte);

entry_point!("__asan_address_is_poisoned", 1, is_poisoned);
extern "C" fn is_poisoned(address: usize) -> c_int {
    bounds::first_bad_byte(address, 1).is_some().into()
}

entry_point!("__asan_poison_cxx_array_cookie", 1, poison_array_cookie);
extern "C" fn poison_array_cookie(cookie: usize) {
    let cookie = untagged(cookie);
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
    let address = untagged(address);
    let Some(frame) = Frame::containing(address).filter(|frame| !frame.is_free()) else { return 0 };
    store(start, frame.range().start);
    store(end, frame.range().end);
    frame.owner()
}

// All threads take their frames from one store, so any handle will do.
entry_point!("__asan_get_current_fake_stack", 0, succeed);
entry_point!("__asan_suppress_fake_stack", 0, suppress_fake_stack);
extern "C" fn suppress_fake_stack() {
    fake_stack::suppress();
}

entry_point!("__asan_unsuppress_fake_stack", 0, unsuppress_fake_stack);
extern "C" fn unsuppress_fake_stack() {
    fake_stack::unsuppress();
}

// The marks of a frame that was skipped are found to be stale when an access meets them, so a jump
// needs no announcement.
empty_functions!("__asan_handle_no_return");

entry_point!("__asan_get_shadow_mapping", 2, shadow_mapping);
extern "C" fn shadow_mapping(scale: Option<&mut usize>, offset: Option<&mut usize>) {
    store(scale, GRANULE_SHIFT as usize);
    store(offset, HOST.shadow_offset);
}

entry_point!("__asan_locate_address", 5, locate);
unsafe extern "C" fn locate(
    address: usize,
    name: *mut u8,
    name_size: usize,
    start: Option<&mut usize>,
    size: Option<&mut usize>,
) -> *const c_char {
    let address = untagged(address);
    let (kind, variable, range) =
        match lookup::object_near(address).map(|it| (it.storage, it.range)) {
            Some((Storage::Heap(_), range)) => (c"heap", "", range),
            Some((Storage::Local { variable, .. }, range)) => (c"stack", variable.name, range),
            Some((Storage::Global(variable), range)) => (c"global", variable.name, range),
            _ if thread_stacks::top_above(address).is_some() => (c"stack", "", 0..0),
            _ => (c"heap-invalid", "", 0..0),
        };
    // SAFETY: the function's contract.
    unsafe { store_text(name, name_size, variable.as_bytes()) };
    store(start, range.start);
    store(size, range.len());
    kind.as_ptr()
}

entry_point!("__asan_get_alloc_stack", 4, recorded_stack::<false>);
entry_point!("__asan_get_free_stack", 4, recorded_stack::<true>);
unsafe extern "C" fn recorded_stack<const OF_RELEASE: bool>(
    address: usize,
    buffer: *mut usize,
    capacity: usize,
    thread_id: Option<&mut c_int>,
) -> usize {
    let backtrace: BacktraceId = match heap::block_near(untagged(address)) {
        Some(block) if !OF_RELEASE => block.request.backtrace,
        Some(Block { state: State::Released(backtrace), .. }) => backtrace,
        _ => return 0,
    };
    // Blocks do not record their thread. The first thread has the number 0, and -1 means none.
    store(thread_id, if thread::is_alone() { 0 } else { -1 });
    let count = if buffer.is_null() { 0 } else { backtrace.frames().len().min(capacity) };
    for (index, return_address) in backtrace.frames()[..count].iter().enumerate() {
        // SAFETY: the buffer has this capacity. Callers expect an address inside each call.
        unsafe { buffer.add(index).write(return_address.wrapping_sub(1)) };
    }
    count
}

entry_point!("__asan_update_allocation_context", 1, update_allocation_context);
extern "C" fn update_allocation_context(address: usize, caller: Caller) -> c_int {
    let address = untagged(address);
    let is_live = heap::block_holding(address).is_some_and(|block| block.is_live_at(address));
    if is_live {
        heap::set_allocation_backtrace(address, backtrace::record(caller));
    }
    is_live.into()
}

entry_point!("__asan_print_accumulated_stats", 0, print_statistics);
extern "C" fn print_statistics() {
    heap_profile::print_totals();
}
