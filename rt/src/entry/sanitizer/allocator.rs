//! `<sanitizer/allocator_interface.h>`: hooks, and questions about blocks and the heap.

use std::ffi::c_int;

use crate::memory::heap::{self, Block, State};
use crate::tools::heap_hooks::{self, FreeHook, MallocHook};

entry_point!("__sanitizer_install_malloc_and_free_hooks", 2, install_hooks);
entry_point!("__wrap___sanitizer_install_malloc_and_free_hooks", 2, install_hooks);
extern "C" fn install_hooks(malloc: Option<MallocHook>, free: Option<FreeHook>) -> c_int {
    let count = malloc.zip(free).and_then(|(malloc, free)| heap_hooks::install(malloc, free));
    count.unwrap_or(0) as c_int
}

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
    heap::live_bytes()
}

entry_point!("__sanitizer_get_heap_size", 0, heap_size);
extern "C" fn heap_size() -> usize {
    heap::mapped_bytes()
}

entry_point!("__sanitizer_get_free_bytes", 0, free_bytes);
extern "C" fn free_bytes() -> usize {
    heap::mapped_bytes().saturating_sub(heap::live_bytes())
}

// The header allows zero for an allocator that keeps no such count, and AddressSanitizer gives that.
empty_functions!("__sanitizer_get_unmapped_bytes");

entry_point!("__sanitizer_purge_allocator", 0, purge);
extern "C" fn purge() {
    heap::purge();
}
