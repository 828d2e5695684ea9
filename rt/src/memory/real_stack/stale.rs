//! Tells the marks of a live frame from those that a skipped frame left behind.
//!
//! On the stack that this thread runs on, the unwinder gives an exact answer. A frame of another thread
//! or of a suspended fiber is judged by its own words, and by where the access came from.

use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, Mark};

use super::frame::Frame;
use crate::base::backtrace::{self, Activation, is_on_own_stack};
use crate::memory::object::{Object, Storage};
use crate::memory::{poison, shadow};
use crate::sys::cpu::stack_pointer;
use crate::tools::scan::stacks;

/// How far below an address its frame may start, on a stack whose bounds are not known.
const LONGEST_SEARCH: usize = 16 << 20;

/// Nearer frames can be stale, or belong to a fiber whose stack is a variable of the wanted one. This
/// bounds the search on a stack that the unwinder cannot reach.
const FRAMES_SEARCHED: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// Its function is among this thread's calls under way.
    Confirmed,
    /// It is on another stack, and nothing shows that its function has ended.
    Presumed,
}

/// The frame around `address`, unless it is known to be dead.
pub fn frame_holding(address: usize, outer: Option<&Object>) -> Option<(Frame, Life)> {
    let (floor, most_frames) = match (backtrace::activation_holding(address), outer) {
        (Some(activation), _) => (activation.frame.start, usize::MAX),
        (None, Some(outer)) => (outer.range.start, FRAMES_SEARCHED),
        (None, None) if is_on_own_stack(address) => (stack_pointer(), FRAMES_SEARCHED),
        (None, None) => (address.saturating_sub(LONGEST_SEARCH), FRAMES_SEARCHED),
    };
    shadow::marks_backwards(floor..address.saturating_add(GRANULE))
        .filter(|&(_, mark)| mark == Mark::FrameStart)
        .take(most_frames)
        .filter_map(|(start, _)| Frame::read(start))
        .filter(|frame| frame.range().contains(&address))
        .find_map(|frame| life_of(&frame).map(|life| (frame, life)))
}

fn life_of(frame: &Frame) -> Option<Life> {
    match backtrace::activation_holding(frame.range().start) {
        Some(activation) => is_owner(&activation, frame).then_some(Life::Confirmed),
        None => frame.has_its_return_address().then_some(Life::Presumed),
    }
}

fn is_owner(activation: &Activation, frame: &Frame) -> bool {
    activation.return_slot() == frame.return_slot() && activation.runs(frame.code())
}

/// Makes the granule of `bad` addressable if a skipped frame marked it, and says whether that was so.
/// `base` is the pointer that the access was derived from, or else its first byte.
pub fn clear_if_stale(bad: usize, base: usize) -> bool {
    let mark = shadow::mark(bad);
    if !super::is_in_use() || !mark.map_or_else(|| may_end_a_variable(bad), can_be_in_frame) {
        return false;
    }
    let outer = Object::near_outside_real_frames(bad);
    if outer.as_ref().is_some_and(|outer| !outer.is_live() || !outer.range.contains(&bad)) {
        return false;
    }
    let is_stale = match frame_holding(bad, outer.as_ref()) {
        Some((frame, Life::Presumed)) if comes_from_outside(base, &frame) => {
            shadow::clear(frame.range());
            true
        }
        // A mark in the midst of a variable is that of a fiber that ran there.
        Some((frame, _)) => frame.variables().any(|variable| {
            let is_explained = match mark {
                None => poison::is_in_use(),
                // The end of a scope marks a variable from its start.
                Some(Mark::OutOfScope) => shadow::mark(variable.range.start) == mark,
                Some(_) => false,
            };
            variable.range.contains(&bad) && !is_explained
        }),
        // A variable on the side stack has the same marks, and they are never stale.
        None => !matches!(outer, Some(Object { storage: Storage::Local { .. }, .. })),
    };
    if is_stale {
        clear_run_from(bad);
    }
    is_stale
}

fn can_be_in_frame(mark: Mark) -> bool {
    use Mark::*;
    matches!(mark, FrameStart | StackRedzone | OutOfScope | Header | ShiftedHeader)
}

/// Poison can also end in mid-granule, but no stack redzone follows it then.
fn may_end_a_variable(bad: usize) -> bool {
    !poison::is_in_use() || shadow::mark(bad + GRANULE) == Some(Mark::StackRedzone)
}

/// An abandoned fiber's frames look like a suspended one's. But an overflow starts at a variable, whereas
/// code that reuses the memory enters a frame by its first or last granule, or from a base beyond them.
fn comes_from_outside(base: usize, frame: &Frame) -> bool {
    let range = frame.range();
    !(range.start + GRANULE..range.end - GRANULE).contains(&base)
}

/// Stops at the start of a frame, since that one may be live.
fn clear_run_from(bad: usize) {
    let start = bad - bad % GRANULE;
    let goes_on = |at: &usize| {
        shadow::mark(*at).is_some_and(|mark| can_be_in_frame(mark) && mark != Mark::FrameStart)
    };
    let more = (start + GRANULE..).step_by(GRANULE).take_while(goes_on).count();
    // Without its redzone, the last partial granule of a stale variable would look like poison.
    let before = start - GRANULE;
    let ends_variable = shadow::mark(start) == Some(Mark::StackRedzone)
        && shadow::mark(before).is_none()
        && shadow::first_bad_byte(before, GRANULE).is_some();
    shadow::clear(if ends_variable { before } else { start }..start + (1 + more) * GRANULE);
}

/// Whether a bad access hit a frame that may be dead, by a pointer that need not have come from one of
/// its variables. Any frame of a fiber may be, since the fiber may never run again.
pub fn may_be_abandoned(bad: usize, base: usize) -> bool {
    let found = super::is_in_use()
        .then(|| frame_holding(bad, Object::near_outside_real_frames(bad).as_ref()))
        .flatten();
    found.is_some_and(|(frame, life)| {
        life == Life::Presumed
            && stacks::top_above(bad).is_none_or(|top| has_dead_frame(frame.return_slot()..top))
            && frame.variables().all(|variable| variable.range.start != base)
    })
}

/// A later call overwrites the outermost of the frames that were skipped together, if no other.
fn has_dead_frame(range: Range<usize>) -> bool {
    let mut starts = shadow::marks_backwards(range).filter(|&(_, mark)| mark == Mark::FrameStart);
    starts.any(|(start, _)| Frame::read(start).is_none_or(|frame| !frame.has_its_return_address()))
}
