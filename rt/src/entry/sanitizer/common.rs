//! `<sanitizer/common_interface_defs.h>`: fibers and unaligned accesses.

use coretrace_abi::symbols::Direction;

use super::results;
use crate::checks::bounds;
use crate::memory::fiber;
use crate::sys::cpu::Caller;
use crate::tools::heap_profile;

// This lets a sanitizer start its symbolizer's process in time. Ours needs none.
empty_functions!("__sanitizer_sandbox_on_notify");

// A fuzzer defines these, and a program may tell it of its own comparisons through them.
empty_functions! {
    prefixes "__sanitizer_weak_hook_"; [
        memcmp memmem strcmp strncmp strcasecmp strncasecmp strstr strcasestr
    ]
}

entry_point!("__sanitizer_print_memory_profile", 2, print_memory_profile);
extern "C" fn print_memory_profile(percent: usize, most_backtraces: usize) {
    heap_profile::print(percent, most_backtraces);
}

entry_point!("__sanitizer_start_switch_fiber", 3, start_switch);
/// Frames belong to no particular stack, so there is nothing to save.
extern "C" fn start_switch(saved: Option<&mut usize>, bottom: usize, size: usize) {
    results::store(saved, 0);
    fiber::start_switch(bottom..bottom + size);
}

entry_point!("__sanitizer_finish_switch_fiber", 3, finish_switch);
extern "C" fn finish_switch(
    _: usize,
    old_bottom: Option<&mut usize>,
    old_size: Option<&mut usize>,
) {
    let old = fiber::finish_switch();
    results::store(old_bottom, old.start);
    results::store(old_size, old.len());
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
