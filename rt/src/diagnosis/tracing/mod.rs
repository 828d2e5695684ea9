//! Traces of calls and allocations. They go to the log as text, or to the file of `coretrace trace`.

pub mod calls;
mod current;
mod filter;
pub mod heap;
mod heap_text;
mod mode;
pub mod names;
mod output;
pub mod sites;
mod tracer;
mod writer;

use std::ops::Range;

use coretrace_abi::recording::Kind;

use crate::base::{recording, settings};
use crate::sys::{cpu, process, thread};

pub use current::{restart_in_child, retire_thread};
pub use mode::{choose_mode, sees_heap};

/// Call once the settings are loaded.
pub fn start() {
    if let Some(path) = &settings::get().recording {
        recording::join(path);
    }
    if recording::is_open() {
        process::at_exit(note_time);
    }
}

/// Records the time of `exit`, which is the end of the calls that it never returns to.
extern "C" fn note_time() {
    current::with(|tracer| tracer.record(Kind::Clock, 0, Some(cpu::ticks())));
}

/// The whole of the calling thread's stack. The C library allocates to find it, and those blocks are
/// kept out of the trace, since they are not the program's.
pub fn own_stack_untraced() -> Range<usize> {
    if sees_heap()
        && let Some(stack) = current::exclusively(thread::own_stack)
    {
        return stack;
    }
    thread::own_stack()
}
