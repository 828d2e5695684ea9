//! Traces of calls and allocations. They go to the log as text, or to the file of `coretrace trace`.

pub mod calls;
mod filter;
pub mod heap;
mod heap_text;
pub mod names;
mod recording;
pub mod sites;
mod tracer;
mod writer;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use coretrace_abi::hook;
use coretrace_abi::recording::Kind;

use crate::base::features::{self, Feature};
use crate::base::log::{self, Level};
use crate::base::settings;
use crate::sys::cpu::{self, with_thread};

pub use recording::is_open as is_recording;
pub use tracer::TracerSlot;

const CALLS: u8 = 1;
const EARLY_CALLS: u8 = 2;

#[unsafe(export_name = hook!(traces_calls))]
static TRACES_CALLS: AtomicU8 = AtomicU8::new(0);
static TRACES_HEAP: AtomicU8 = AtomicU8::new(0);

/// Call once the settings are loaded.
pub fn start() {
    settings::get().recording.iter().for_each(|path| recording::join(path));
    if is_recording() {
        crate::sys::process::at_exit(note_time);
    }
}

/// Gives the calls that `exit` never returns to their end.
extern "C" fn note_time() {
    tracer::with(|tracer| tracer.record(Kind::Clock, 0, Some(cpu::ticks())));
}

/// For the runtime's own calls into the C library, whose allocations are not the program's.
pub fn unseen<R>(body: impl Fn() -> R) -> R {
    sees_heap().then(|| tracer::exclusively(|_| body())).flatten().unwrap_or_else(body)
}

/// Call when the program's choice or the loaded modules change.
pub fn choose_mode() {
    let modes = || {
        let [calls, early, heap] = [Feature::Trace, Feature::EarlyTrace, Feature::AllocTrace]
            .map(|feature| u8::from(feature.is_in_effect()));
        (calls * CALLS + early * EARLY_CALLS, heap)
    };
    features::publish(modes, |(calls, heap)| {
        TRACES_CALLS.store(calls, SeqCst);
        TRACES_HEAP.store(heap, SeqCst);
    });
}

#[inline(always)]
pub fn sees_heap() -> bool {
    TRACES_HEAP.load(Relaxed) != 0
}

pub fn restart_in_child() {
    with_thread(|thread| thread.tracer.leave_chunk_to_parent());
}

/// Each line gets the prefix. The lock keeps them together even on a pipe that is full.
/// Call inside [`crate::sys::process::unnoticed`].
#[cold]
fn print(level: Level, lines: &str) {
    let Some(output) = log::Output::open(level) else { return };
    let prefix = log::prefix(level, output.style);
    let text: String = lines.lines().flat_map(|line| [&prefix, line, "\n"]).collect();
    names::lock().holding(|| output.write(&text));
}
