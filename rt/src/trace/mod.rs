//! Stack traces: lists of return addresses, innermost first.

mod depot;
mod eh_frame;
mod library_walk;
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

pub use depot::{TraceId, map, start_new_era};
pub use stack_reader::KnownStack;
pub use suspended::{Call, Suspended, suspended_at, suspended_caller};

use crate::cpu::Caller;
use crate::thread::Thread;
use crate::{modules, settings};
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
    IS_UNOPTIMIZED.store(is_unoptimized, Relaxed);
    let default = if is_unoptimized { UNOPTIMIZED_DEPTH } else { USUAL_DEPTH };
    DEPTH.store(settings::get().stack_depth.unwrap_or(default), Relaxed);
}

/// The cheap trace kept for each allocation and release. It starts at `caller`, and reaches the
/// checked code on whose behalf a library made the call.
#[inline(always)]
pub fn record(thread: &Thread, caller: Caller) -> TraceId {
    let depth = DEPTH.load(Relaxed);
    if rule_cache::is_known_checked(caller.return_address) && !IS_UNOPTIMIZED.load(Relaxed) {
        record_to_depth(thread, caller, depth)
    } else {
        record_any_caller(thread, caller, depth)
    }
}

#[inline(never)]
fn record_any_caller(thread: &Thread, caller: Caller, depth: usize) -> TraceId {
    let mut buffer = [MaybeUninit::uninit(); 2 * MAX_DEPTH];
    let mut frames = Frames::new(&mut buffer);
    let needs_tables = depth > 0
        && match rule_cache::rule_for(caller.return_address) {
            Rule::Checked => IS_UNOPTIMIZED.load(Relaxed),
            rule => rule != Rule::Unknown,
        };
    if needs_tables && library_walk::walk(&thread.stack, caller, depth, &mut frames).is_some() {
        depot::intern(frames.finish())
    } else {
        depot::intern(thread.stack.walk(caller, &mut buffer[..depth]))
    }
}

/// From frame pointers alone.
#[inline(always)]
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
