//! Keeps checked locals on the real stack where the fake stack would break the program.

use std::ffi::{CStr, c_int};
use std::mem::transmute;
use std::sync::OnceLock;

use crate::base::{log, settings};
use crate::memory::fake_stack;
use crate::sys::c_arguments::ChildThreadLocals;
use crate::sys::loader;

/// Call once the settings are loaded, before any checked constructor.
pub fn start() {
    if !settings::get().uses_fake_stack {
        fake_stack::close();
    } else if is_defined!("GC_malloc") || loader::any_function(c"GC_malloc").is_some() {
        make_way_for_collector();
    }
}

/// Boehm's collector looks for pointers on the real stack only, and would free what others point to.
fn make_way_for_collector() {
    fake_stack::close();
    log::debug("checked locals stay on the real stack, where the garbage collector looks");
}

/// Call before a `clone` with these flags.
pub fn before_clone(flags: c_int) {
    match ChildThreadLocals::of_clone(flags) {
        ChildThreadLocals::Exclusive => {}
        // The child and this thread would both take the same frame.
        ChildThreadLocals::Shared => fake_stack::close_for_thread(),
        // The program may have left no space for our thread-locals.
        ChildThreadLocals::Foreign => fake_stack::close(),
    }
}

type Push = extern "C" fn(usize, usize);

/// The functions through which the collector learns of more roots.
struct Collector {
    push_range: Push,
    push_own_roots: Option<extern "C" fn()>,
}

static LATE_COLLECTOR: OnceLock<Collector> = OnceLock::new();

/// Call after a library was loaded. Functions that are already running keep their frames on the side
/// stack, so a collector that comes now is told of those.
pub fn after_load() {
    if fake_stack::is_closed() || loader::any_function(c"GC_malloc").is_none() {
        return;
    }
    make_way_for_collector();
    let names: [&CStr; 3] =
        [c"GC_push_all_eager", c"GC_get_push_other_roots", c"GC_set_push_other_roots"];
    let [Some(push), Some(get), Some(set)] = names.map(loader::any_function) else { return };
    type Get = extern "C" fn() -> Option<extern "C" fn()>;
    type Set = extern "C" fn(extern "C" fn());
    // SAFETY: these are the signatures in the collector's `gc_mark.h`.
    let (push_range, get, set) = unsafe {
        (transmute::<usize, Push>(push), transmute::<usize, Get>(get), transmute::<usize, Set>(set))
    };
    if LATE_COLLECTOR.set(Collector { push_range, push_own_roots: get() }).is_ok() {
        set(push_roots);
    }
}

extern "C" fn push_roots() {
    let Some(collector) = LATE_COLLECTOR.get() else { return };
    for variable in fake_stack::variables_in_use() {
        (collector.push_range)(variable.start, variable.end);
    }
    if let Some(push_own_roots) = collector.push_own_roots {
        push_own_roots();
    }
}
