//! Stack traces: lists of return addresses, innermost first.

mod depot;
mod eh_frame;
mod library_walk;
mod recent;
mod rule;
mod rule_cache;
mod stack_reader;
mod suspended;
mod unwind;
mod walk;

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use coretrace_abi::options::Switch;

pub use depot::{TraceId, map};
pub use stack_reader::KnownStack;
pub use suspended::{Call, Suspended, suspended_at, suspended_caller};

use crate::cpu::Caller;
use crate::thread::Thread;
use crate::{modules, settings};
use recent::Fingerprint;
use rule::Rule;
use walk::Frames;

pub const MAX_DEPTH: usize = 64;

const USUAL_DEPTH: usize = 8;

/// Without inlining, a nested container puts some twenty frames under the user's.
const UNOPTIMIZED_DEPTH: usize = 32;

static DEPTH: AtomicUsize = AtomicUsize::new(USUAL_DEPTH);

/// Such a program has its own copies of the smallest templates, and libraries call those. A call from
/// checked code may then still have a library between it and the user.
static IS_UNOPTIMIZED: AtomicBool = AtomicBool::new(false);

/// Call from a constructor, once the settings are loaded.
pub fn start() {
    rule_cache::start();
    choose_depth();
}

/// Call when a module has been loaded.
pub fn choose_depth() {
    let is_unoptimized = modules::any_built_with(Switch::UnoptimizedHeaders);
    let default = if is_unoptimized { UNOPTIMIZED_DEPTH } else { USUAL_DEPTH };
    let depth = settings::get().stack_depth.unwrap_or(default);
    let old = (IS_UNOPTIMIZED.swap(is_unoptimized, Relaxed), DEPTH.swap(depth, Relaxed));
    if old != (is_unoptimized, depth) {
        recent::forget_all();
    }
}

/// Call when code addresses change their meaning. Traces from now on get this id or a larger one.
pub fn start_new_era() -> TraceId {
    let first = depot::start_new_era();
    recent::forget_all();
    first
}

/// The cheap trace kept for each allocation and release. It starts at `caller`, and reaches the
/// checked code on whose behalf a library made the call.
#[inline(never)]
pub fn record(thread: &Thread, caller: Caller) -> TraceId {
    let depth = DEPTH.load(Relaxed);
    let rule = if depth > 0 { rule_cache::rule_for(caller.return_address) } else { Rule::Checked };
    if rule == Rule::Checked && (depth == 0 || !IS_UNOPTIMIZED.load(Relaxed)) {
        let fingerprint = if depth <= USUAL_DEPTH {
            Fingerprint::of(&thread.stack, caller, USUAL_DEPTH)
        } else {
            Fingerprint::of(&thread.stack, caller, depth)
        };
        return fingerprint.and_then(Fingerprint::trace).unwrap_or_else(|| {
            let trace = record_to_depth(thread, caller, depth);
            fingerprint.inspect(|fingerprint| fingerprint.remember(trace));
            trace
        });
    }
    if rule == Rule::Unknown {
        record_to_depth(thread, caller, depth)
    } else {
        record_by_tables(thread, caller, depth)
    }
}

/// What [`record`] would return, if it has lately seen this stack under a call from checked code.
#[inline(always)]
pub fn recognize(thread: &Thread, caller: Caller) -> Option<TraceId> {
    Fingerprint::of(&thread.stack, caller, USUAL_DEPTH)?.trace()
}

#[inline(always)]
fn record_by_tables(thread: &Thread, caller: Caller, depth: usize) -> TraceId {
    let mut buffer = [MaybeUninit::uninit(); 2 * MAX_DEPTH];
    let mut frames = Frames::new(&mut buffer);
    if library_walk::walk(&thread.stack, caller, depth, &mut frames).is_some() {
        depot::intern(frames.finish())
    } else {
        record_to_depth(thread, caller, depth)
    }
}

/// From frame pointers alone.
#[inline(never)]
pub fn record_to_depth(thread: &Thread, caller: Caller, depth: usize) -> TraceId {
    let mut buffer = [MaybeUninit::uninit(); MAX_DEPTH];
    depot::intern(thread.stack.walk(caller, &mut buffer[..depth.min(MAX_DEPTH)]))
}

/// The full trace for a report. Unwind tables see through code that has no frame pointers, and
/// frame pointers through code that has no unwind tables.
pub fn capture(thread: &Thread, caller: Caller) -> Vec<usize> {
    let mut buffer = [MaybeUninit::uninit(); MAX_DEPTH];
    let unwound = unwind::from(caller);
    if unwound.len() > 1 { unwound } else { thread.stack.walk(caller, &mut buffer).to_vec() }
}
