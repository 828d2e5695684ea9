//! Frames for the checked locals that stay on the real stack.
//!
//! A function clears its frame's shadow when it returns. A `longjmp`, a throw, a thread's exit, a
//! `vfork` child or an abandoned fiber skips that, often with no checked code there to see it. So
//! the marks are left, and each is confirmed against the calls under way before it is believed
//! (`liveness`).

mod frame;
mod liveness;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::variable::dynamic::{self, Chain};
use coretrace_abi::variable::frame::FIRST_VARIABLE;

use crate::base::backtrace::is_on_own_stack;
use crate::memory::object::{self, Object};
use crate::memory::{frame_shadow, shadow, thread_stacks};
use crate::sys::cpu::{Caller, stack_pointer};
use crate::sys::signal::run_on_new_stack;

pub use frame::Frame;
pub use liveness::{Life, frame_holding};

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

pub fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

/// # Safety
/// The caller has set a frame aside at `start`, and `return_slot` holds its return address.
#[inline(always)]
pub unsafe fn enter(start: usize, description: usize, return_slot: usize, caller: Caller) {
    if !is_in_use() {
        IS_IN_USE.store(true, Relaxed);
    }
    // SAFETY: the caller has set the frame aside, and vouches for the return slot.
    unsafe { Frame::create(start, description, return_slot, caller.return_address) };
}

/// Returns the variable's address.
///
/// # Safety
/// `link` starts an `alloca` that is laid out for this size and alignment, in the function of `chain`.
#[inline(always)]
pub unsafe fn enter_dynamic(
    link: usize,
    description: usize,
    chain: &mut Chain,
    (size, alignment): (usize, usize),
    caller: Caller,
) -> usize {
    let variable = link + dynamic::offset(alignment as u64) as usize;
    // A negative size has moved the stack pointer the wrong way, and left no room.
    if size >= chain.return_slot.saturating_sub(variable) {
        return link;
    }
    let (start, end) =
        (variable - FIRST_VARIABLE as usize, variable + size.next_multiple_of(GRANULE));
    frame_shadow::paint_variable(variable, size, dynamic::REDZONE as usize);
    // SAFETY: the frame lies in the `alloca`, and the chain has its function's return slot.
    unsafe { enter(start, description, chain.return_slot, caller) };
    chain.lowest = if chain.highest == 0 { start } else { chain.lowest.min(start) };
    chain.highest = chain.highest.max(end + dynamic::REDZONE as usize);
    variable
}

/// Clears the shadow of the function's dynamic variables that lie below `limit`.
pub fn leave_dynamic(chain: &mut Chain, limit: usize) {
    let end = chain.highest.min(limit);
    if chain.lowest < end {
        frame_shadow::fill(chain.lowest, end - chain.lowest, 0);
        chain.lowest = end;
    }
}

/// The local that an access at `address` most likely meant. `outer` is the object around the
/// address, if there is one; a stack can lie in any.
pub fn variable_near(address: usize, outer: Option<&Object>) -> Option<Object> {
    if !is_in_use() {
        return None;
    }
    let (frame, _) = frame_holding(address, outer)?;
    object::likeliest_variable(frame.variables(), address)
}

/// The redzones and the variables that are out of scope, in the innermost frames above `lowest` on
/// this thread's stack. They hold what earlier calls and scopes left there.
pub fn dead_parts_above(lowest: usize) -> Vec<Range<usize>> {
    /// Confirming a frame unwinds the stack up to it.
    const MOST_FRAMES: usize = 64;
    let top = (is_in_use() && is_on_own_stack(lowest)).then(|| thread_stacks::top_above(lowest));
    let marks = shadow::marks_backwards(lowest..top.flatten().unwrap_or(lowest));
    let starts = Vec::from_iter(marks.filter(|&(_, mark)| mark == Mark::FrameStart));
    let mut dead = Vec::new();
    for (start, _) in starts.into_iter().rev().take(MOST_FRAMES) {
        let Some((frame, Life::Confirmed)) = frame_holding(start, None) else { continue };
        let mut in_scope = Vec::from_iter(frame.variables().map(|variable| variable.range));
        in_scope.retain(|variable| shadow::mark(variable.start) != Some(Mark::OutOfScope));
        dead.extend(super::ranges::subtract([frame.range()].into_iter(), in_scope));
    }
    dead
}

/// Runs `body`, which may confirm frames. That takes more stack than a fiber or a handler may have.
pub fn with_stack_to_unwind<R>(body: impl Fn() -> R) -> R {
    const STACK_SIZE: usize = 64 << 10;
    if !is_in_use() || is_on_own_stack(stack_pointer()) {
        return body();
    }
    run_on_new_stack(STACK_SIZE, body)
}
