//! Backtraces: lists of return addresses, innermost first.

mod activation;

mod eh_frame;
mod handlers;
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

use crate::base::depot::{self, BacktraceId};
use crate::base::modules;
use crate::base::settings::{self, MAX_DEPTH};
use crate::sys::cpu::{self, Caller, LiveCall};
use library_walk::Frame;
use recent::Fingerprint;
use rule::Rule;
use rule_cache::lacks_frame_pointers;
use stack_reader::KNOWN_STACK;
use walk::Frames;

pub use activation::{Activation, activation_holding};
pub use handlers::has_handler_for;
pub use stack_reader::{are_on_own_stack, is_on_own_stack};
pub use suspended::{Call, Suspended, suspended_at, suspended_caller};

const USUAL_DEPTH: usize = 8;

/// Without inlining, a nested container puts some twenty frames under the user's.
const UNOPTIMIZED_DEPTH: usize = 32;

/// Without frame pointers, the frames of unchecked objects in a module look like checked ones.
const DEPTH_WITHOUT_FRAME_POINTERS: usize = 16;

static DEPTH: AtomicUsize = AtomicUsize::new(USUAL_DEPTH);

/// Whether even a call from checked code is traced by tables. An unoptimized program needs that too:
/// it has its own copies of the smallest templates, and libraries call those, so such a call may
/// still have a library between it and the user.
static ALWAYS_USES_TABLES: AtomicBool = AtomicBool::new(false);

/// Call from a constructor, once the settings are loaded.
pub fn start() {
    rule_cache::start();
    choose_depth();
}

/// Call when a module has been loaded.
pub fn choose_depth() {
    let is_unoptimized = modules::any_built_with(Switch::UnoptimizedHeaders);
    let lacks_frame_pointers = modules::any_built_with(Switch::NoFramePointers);
    rule_cache::set_lacks_frame_pointers(lacks_frame_pointers);
    let (uses_tables, default) = match (is_unoptimized, lacks_frame_pointers) {
        (true, _) => (true, UNOPTIMIZED_DEPTH),
        (false, true) => (true, DEPTH_WITHOUT_FRAME_POINTERS),
        (false, false) => (false, USUAL_DEPTH),
    };
    let depth = settings::get().stack_depth.unwrap_or(default);
    let uses_tables = uses_tables || settings::get().unwinds_by_tables;
    let old = (ALWAYS_USES_TABLES.swap(uses_tables, Relaxed), DEPTH.swap(depth, Relaxed));
    if old != (uses_tables, depth) {
        depot::invalidate_caches();
    }
}

/// The cheap backtrace kept for each allocation and release. It starts at `call`, and reaches the
/// checked code on whose behalf a library made it.
#[inline(always)]
pub fn record_live(call: LiveCall) -> BacktraceId {
    record_from(call.caller(), call.stack_pointer())
}

/// Like [`record_live`], for a call from checked code, whose frames seldom need a stack pointer.
#[inline(always)]
pub fn record(caller: Caller) -> BacktraceId {
    record_from(caller, 0)
}

/// The fast path of [`record_live`]. It succeeds if that has lately seen this backtrace under a
/// call from checked code.
#[inline(always)]
pub fn recognize(call: LiveCall) -> Option<BacktraceId> {
    let stack = KNOWN_STACK.window_from(call.stack_pointer())?;
    Fingerprint::by_frame_pointers(stack, call.caller(), USUAL_DEPTH).backtrace()
}

#[inline(never)]
fn record_from(call: Caller, stack_pointer: usize) -> BacktraceId {
    let (frame, depth) = (Frame { call, stack_pointer }, DEPTH.load(Relaxed));
    let needs_tables = depth > 0
        && match rule_cache::rule_for(call.return_address) {
            Rule::Checked { .. } => ALWAYS_USES_TABLES.load(Relaxed),
            Rule::Unknown => return record_to_depth(call, depth),
            _ if stack_pointer == 0 => return record_without_stack_pointer(call, depth),
            _ => true,
        };
    let fingerprint = match KNOWN_STACK.window_from(cpu::stack_pointer()) {
        None => None,
        Some(stack) if needs_tables => Fingerprint::by_tables(stack, frame, depth),
        // Less deep backtraces are recognized by as many frames, and so by the same code.
        Some(stack) if depth <= USUAL_DEPTH => {
            Some(Fingerprint::by_frame_pointers(stack, call, USUAL_DEPTH))
        }
        Some(stack) => Some(Fingerprint::by_frame_pointers(stack, call, depth)),
    };
    if let Some(backtrace) = fingerprint.and_then(Fingerprint::backtrace) {
        return backtrace;
    }
    let backtrace =
        if needs_tables { record_by_tables(frame, depth) } else { record_to_depth(call, depth) };
    if let Some(fingerprint) = fingerprint {
        fingerprint.remember(backtrace);
    }
    backtrace
}

#[inline(never)]
fn record_by_tables(frame: Frame, depth: usize) -> BacktraceId {
    let mut buffer = [MaybeUninit::uninit(); 2 * MAX_DEPTH];
    let mut frames = Frames::new(&mut buffer);
    library_walk::walk(&KNOWN_STACK, frame, depth, &mut frames);
    depot::intern(frames.finish())
}

#[cold]
fn record_without_stack_pointer(call: Caller, depth: usize) -> BacktraceId {
    match lacks_frame_pointers().then(|| library_walk::frame_of(&KNOWN_STACK, call)).flatten() {
        Some(frame) => record_from(frame.call, frame.stack_pointer),
        None => record_to_depth(call, depth),
    }
}

/// Records `depth` frames by frame pointers alone, unless some checked code has none.
#[inline(never)]
pub fn record_to_depth(caller: Caller, depth: usize) -> BacktraceId {
    let mut buffer = [MaybeUninit::uninit(); MAX_DEPTH];
    let buffer = &mut buffer[..depth.min(MAX_DEPTH)];
    depot::intern(if lacks_frame_pointers() {
        unwind_or_walk(caller, buffer)
    } else {
        KNOWN_STACK.walk(caller, buffer)
    })
}

/// Like [`record_to_depth`], for a call that a library may have made. Its frame pointers would skip the
/// user's frame.
pub fn record_library_call(caller: Caller, depth: usize) -> BacktraceId {
    if rule_cache::rule_for(caller.return_address).is_checked() {
        return record_to_depth(caller, depth);
    }
    depot::intern(unwind_or_walk(caller, &mut [MaybeUninit::uninit(); MAX_DEPTH][..depth]))
}

/// The full backtrace for a report.
pub fn capture(caller: Caller) -> Vec<usize> {
    unwind_or_walk(caller, &mut [MaybeUninit::uninit(); MAX_DEPTH]).to_vec()
}

/// Follows the unwind tables, which see through code that has no frame pointers. Where the tables
/// do not even lead out of the runtime, it follows the frame pointers.
fn unwind_or_walk(caller: Caller, buffer: &mut [MaybeUninit<usize>]) -> &[usize] {
    let mut frames = Frames::new(buffer);
    unwind::from(caller, &mut frames);
    if frames.is_empty() {
        frames.follow_frame_pointers(caller, &mut KNOWN_STACK.reader());
    }
    frames.finish()
}

/// A stored backtrace that differs for each number.
#[cfg(test)]
pub fn for_test(number: usize) -> BacktraceId {
    depot::intern(&[0x1000 + number])
}
