//! Clears the marks that a skipped frame left on the real stack, so that they raise no false alarm.
//!
//! Where the frame may belong to a suspended fiber, the verdict also rests on where the access came
//! from.

use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, Mark};

use crate::memory::object::{Object, Storage};
use crate::memory::real_stack::{self, Frame, Life, frame_holding};
use crate::memory::{lookup, poison, shadow, thread_stacks};
use crate::sys::cpu::CALLS_SHARE_RETURN_SLOT;

/// Makes the granule of `bad` addressable if a skipped frame marked it, and says whether that was so.
/// `base` is the pointer that the access was derived from, or else its first byte.
pub fn clear_if_stale(bad: usize, base: usize) -> bool {
    let mark = shadow::mark(bad);
    if !real_stack::is_in_use() || !mark.map_or_else(|| may_end_a_variable(bad), can_be_in_frame) {
        return false;
    }
    let outer = lookup::object_near_outside_real_frames(bad);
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
        // A variable on the fake stack has the same marks, and they are never stale.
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

/// Whether a partial granule may be a variable's last. Poison can also end in mid-granule, but no
/// stack redzone follows it then.
fn may_end_a_variable(bad: usize) -> bool {
    !poison::is_in_use() || shadow::mark(bad + GRANULE) == Some(Mark::StackRedzone)
}

/// An abandoned fiber's frames look like a suspended one's. But an overflow starts at a variable,
/// whereas code that reuses the memory enters a frame by its first or last granule, or from a base
/// beyond them.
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
    if !real_stack::is_in_use() {
        return false;
    }
    let found = frame_holding(bad, lookup::object_near_outside_real_frames(bad).as_ref());
    found.is_some_and(|(frame, life)| {
        life == Life::Presumed
            && thread_stacks::top_above(bad).is_none_or(|top| {
                !CALLS_SHARE_RETURN_SLOT || has_dead_frame(frame.return_slot()..top)
            })
            && frame.variables().all(|variable| variable.range.start != base)
    })
}

/// A later call overwrites the outermost of the frames that were skipped together, if no other.
fn has_dead_frame(range: Range<usize>) -> bool {
    let mut starts = shadow::marks_backwards(range).filter(|&(_, mark)| mark == Mark::FrameStart);
    starts.any(|(start, _)| Frame::read(start).is_none_or(|frame| !frame.has_its_return_address()))
}
