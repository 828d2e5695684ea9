//! The hooks of compile-time auto-free. Checked code keeps each set's only handle.

use std::ffi::c_int;

use coretrace_abi::hook;

use super::operators::owns_operators;
use super::ownership::owns_malloc;
use crate::base::features::Feature;
use crate::base::{backtrace, lock};
use crate::lifecycle::startup;
use crate::memory::heap;
use crate::sys::c_arguments::maps_plain_memory;
use crate::sys::cpu::Caller;
use crate::sys::errno::keeping_errno;
use crate::sys::thread::without_cancellation;
use crate::tools::autofree::{Origin, Owned, Set};

type Handle = Option<Box<Set>>;

/// What `mmap` and `sbrk` return when they fail.
const FAILED: usize = usize::MAX;

/// A signal handler may have interrupted the runtime, whose locks it must then leave alone.
fn is_active() -> bool {
    Feature::AutoFree.is_wanted() && !lock::any_held()
}

fn add(handle: Handle, address: usize, describe: impl FnOnce() -> Owned) -> Handle {
    if !is_active() {
        return handle;
    }
    keeping_errno(|| {
        let mut set = handle.unwrap_or_default();
        match address {
            0 | FAILED => set.add(0, Owned::UNKNOWN),
            _ => set.add(address, describe()),
        }
        Some(set)
    })
}

fn heap_block(address: usize, is_allocator_ours: bool) -> Owned {
    let block = is_allocator_ours.then(|| heap::block_holding(address)).flatten();
    block.filter(|block| block.is_live_at(address)).map_or(Owned::UNKNOWN, |block| {
        // Were a scan to release it first, its slot could hold another block when its turn comes.
        heap::restrict_leak_policy(address, heap::LeakPolicy::OnlyReport);
        Owned { origin: Origin::Heap, size: block.request.size, backtrace: block.request.backtrace }
    })
}

fn made_by(caller: Caller, origin: Origin, size: usize) -> Owned {
    // The program's `.preinit_array` runs before our constructor.
    startup::ensure_memory();
    Owned { origin, size, backtrace: backtrace::record(caller) }
}

/// Whether the block came straight from us. A `--wrap` function may have kept its pointer.
fn is_malloc_ours() -> bool {
    owns_malloc() && !is_wrapped!("malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign")
}

#[unsafe(export_name = hook!(own_malloc))]
extern "C" fn own_malloc(handle: Handle, address: usize) -> Handle {
    add(handle, address, || heap_block(address, is_malloc_ours()))
}

#[unsafe(export_name = hook!(own_new))]
extern "C" fn own_new(handle: Handle, address: usize) -> Handle {
    let is_ours = || is_malloc_ours() && owns_operators() && !is_wrapped!("_Znwm", "_Znam");
    add(handle, address, || heap_block(address, is_ours()))
}

entry_point!(hook!(own_mapping), 4, own_mapping);
extern "C" fn own_mapping(
    handle: Handle,
    address: usize,
    length: usize,
    flags: c_int,
    caller: Caller,
) -> Handle {
    // Unmapping anything else could be seen from a file, another process or a fixed address.
    if !maps_plain_memory(flags) {
        return handle;
    }
    add(handle, address, || made_by(caller, Origin::Mapping, length))
}

entry_point!(hook!(own_break), 3, own_break);
extern "C" fn own_break(mut handle: Handle, address: usize, step: isize, caller: Caller) -> Handle {
    if step > 0 {
        return add(handle, address, || made_by(caller, Origin::Break, step as usize));
    }
    if step < 0
        && let Some(set) = &mut handle
    {
        set.forget_the_break();
    }
    handle
}

#[unsafe(export_name = hook!(disown))]
extern "C" fn disown(set: Option<&mut Set>, address: usize) {
    if let Some(set) = set.filter(|_| address != 0) {
        keeping_errno(|| set.remove(address));
    }
}

entry_point!(hook!(auto_free), 3, auto_free);
unsafe extern "C" fn auto_free(handle: Handle, marks: *const usize, count: usize, caller: Caller) {
    // SAFETY: the plugin passes a constant array of that length.
    let may_be_kept =
        || unsafe { std::slice::from_raw_parts(marks, count) }.iter().any(|&it| it != 0);
    match handle {
        Some(set) if Feature::AutoFree.is_wanted() => {
            keeping_errno(|| without_cancellation(|| set.release(may_be_kept(), caller)));
        }
        Some(set) => keeping_errno(|| drop(set)),
        None => {}
    }
}
