//! Stack traces: lists of return addresses, innermost first.

mod activation;
mod depot;
mod eh_frame;
mod library_walk;
mod recent;
mod rule;
mod rule_cache;
mod stack_reader;
mod suspended;
pub mod unwind;
mod walk;

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use coretrace_abi::options::Switch;

use crate::base::{modules, settings};
use crate::lifecycle::thread::Thread;
use crate::sys::cpu::{self, Caller, LiveCall};
use library_walk::Frame;
use recent::Fingerprint;
use rule::Rule;
use walk::Frames;

pub use activation::{Activation, activation_holding, is_on_own_stack};
pub use depot::{TraceId, map, next_id};
pub use stack_reader::KnownStack;
pub use suspended::{Call, Suspended, suspended_at, suspended_caller};

pub const MAX_DEPTH: usize = 64;

const USUAL_DEPTH: usize = 8;

/// Without inlining, a nested container puts some twenty frames under the user's.
const UNOPTIMIZED_DEPTH: usize = 32;

/// Without frame pointers, the frames of unchecked objects in a module look like checked ones.
const DEPTH_WITHOUT_FRAME_POINTERS: usize = 16;

static DEPTH: AtomicUsize = AtomicUsize::new(USUAL_DEPTH);

/// Whether some checked code keeps no frame pointers.
static LACKS_FRAME_POINTERS: AtomicBool = AtomicBool::new(false);

/// Whether even a call from checked code is traced by tables. An unoptimized program needs that too:
/// it has its own copies of the smallest templates, and libraries call those, so such a call may
/// still have a library between it and the user.
static ALWAYS_USES_TABLES: AtomicBool = AtomicBool::new(false);

fn lacks_frame_pointers() -> bool {
    LACKS_FRAME_POINTERS.load(Relaxed)
}

/// Call from a constructor, once the settings are loaded.
pub fn start() {
    rule_cache::start();
    choose_depth();
}

/// Call when a module has been loaded.
pub fn choose_depth() {
    let is_unoptimized = modules::any_built_with(Switch::UnoptimizedHeaders);
    let lacks_frame_pointers = modules::any_built_with(Switch::NoFramePointers);
    LACKS_FRAME_POINTERS.store(lacks_frame_pointers, Relaxed);
    let (uses_tables, default) = match (is_unoptimized, lacks_frame_pointers) {
        (true, _) => (true, UNOPTIMIZED_DEPTH),
        (false, true) => (true, DEPTH_WITHOUT_FRAME_POINTERS),
        (false, false) => (false, USUAL_DEPTH),
    };
    let depth = settings::get().stack_depth.unwrap_or(default);
    let old = (ALWAYS_USES_TABLES.swap(uses_tables, Relaxed), DEPTH.swap(depth, Relaxed));
    if old != (uses_tables, depth) {
        recent::forget_all();
    }
}

/// Call when code addresses change their meaning, with the change in a digest of that meaning.
pub fn change_era(step: usize) {
    depot::change_era(step);
    recent::forget_all();
}

/// Starts an era that has never been. Traces from now on get this id or a larger one.
pub fn start_new_era() -> TraceId {
    change_era(1);
    next_id()
}

/// The cheap trace kept for each allocation and release. It starts at `call`, and reaches the checked
/// code on whose behalf a library made it.
#[inline(always)]
pub fn record_live(thread: &Thread, call: LiveCall) -> TraceId {
    record_from(thread, call.caller(), call.stack_pointer())
}

/// The same for a call from checked code, whose frames seldom need a stack pointer.
#[inline(always)]
pub fn record(thread: &Thread, caller: Caller) -> TraceId {
    record_from(thread, caller, 0)
}

/// What [`record_live`] would return, if it has lately seen this stack under a call from checked code.
#[inline(always)]
pub fn recognize(thread: &Thread, call: LiveCall) -> Option<TraceId> {
    let stack = thread.stack.window_from(call.stack_pointer())?;
    Fingerprint::by_frame_pointers(stack, call.caller(), USUAL_DEPTH).trace()
}

#[inline(never)]
fn record_from(thread: &Thread, call: Caller, stack_pointer: usize) -> TraceId {
    let (frame, depth) = (Frame { call, stack_pointer }, DEPTH.load(Relaxed));
    let needs_tables = depth > 0
        && match rule_cache::rule_for(call.return_address) {
            Rule::Checked => ALWAYS_USES_TABLES.load(Relaxed),
            Rule::Unknown => return record_to_depth(thread, call, depth),
            _ if stack_pointer == 0 => return record_without_stack_pointer(thread, call, depth),
            _ => true,
        };
    let fingerprint = match thread.stack.window_from(cpu::stack_pointer()) {
        None => None,
        Some(stack) if needs_tables => Fingerprint::by_tables(stack, frame, depth),
        // Less deep traces are recognized by as many frames, and so by the same code.
        Some(stack) if depth <= USUAL_DEPTH => {
            Some(Fingerprint::by_frame_pointers(stack, call, USUAL_DEPTH))
        }
        Some(stack) => Some(Fingerprint::by_frame_pointers(stack, call, depth)),
    };
    if let Some(trace) = fingerprint.and_then(Fingerprint::trace) {
        return trace;
    }
    let trace = if needs_tables {
        record_by_tables(thread, frame, depth)
    } else {
        record_to_depth(thread, call, depth)
    };
    fingerprint.inspect(|fingerprint| fingerprint.remember(trace));
    trace
}

#[inline(never)]
fn record_by_tables(thread: &Thread, frame: Frame, depth: usize) -> TraceId {
    let mut buffer = [MaybeUninit::uninit(); 2 * MAX_DEPTH];
    let mut frames = Frames::new(&mut buffer);
    library_walk::walk(&thread.stack, frame, depth, &mut frames);
    depot::intern(frames.finish())
}

#[cold]
fn record_without_stack_pointer(thread: &Thread, call: Caller, depth: usize) -> TraceId {
    match lacks_frame_pointers().then(|| library_walk::frame_of(&thread.stack, call)).flatten() {
        Some(frame) => record_from(thread, frame.call, frame.stack_pointer),
        None => record_to_depth(thread, call, depth),
    }
}

/// From frame pointers alone, unless some checked code has none.
#[inline(never)]
pub fn record_to_depth(thread: &Thread, caller: Caller, depth: usize) -> TraceId {
    let mut buffer = [MaybeUninit::uninit(); MAX_DEPTH];
    let buffer = &mut buffer[..depth.min(MAX_DEPTH)];
    depot::intern(if lacks_frame_pointers() {
        unwind_or_walk(thread, caller, buffer)
    } else {
        thread.stack.walk(caller, buffer)
    })
}

/// The full trace for a report.
pub fn capture(thread: &Thread, caller: Caller) -> Vec<usize> {
    unwind_or_walk(thread, caller, &mut [MaybeUninit::uninit(); MAX_DEPTH]).to_vec()
}

/// Unwind tables see through code that has no frame pointers. Those still serve where the tables do
/// not even lead out of the runtime.
fn unwind_or_walk<'a>(
    thread: &Thread,
    caller: Caller,
    buffer: &'a mut [MaybeUninit<usize>],
) -> &'a [usize] {
    let mut frames = Frames::new(buffer);
    unwind::from(caller, &mut frames);
    if frames.is_empty() {
        frames.follow_frame_pointers(caller, &mut thread.stack.reader());
    }
    frames.finish()
}

/// A stored trace that differs for each number.
#[cfg(test)]
pub fn for_test(number: usize) -> TraceId {
    depot::intern(&[0x1000 + number])
}
