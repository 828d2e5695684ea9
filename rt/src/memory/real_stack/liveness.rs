//! Tells a live frame from one that was skipped.
//!
//! On the stack that this thread runs on, the unwinder gives an exact answer. A frame of another thread
//! or of a suspended fiber is judged by its own words.

use coretrace_abi::shadow::{GRANULE, Mark};

use super::frame::Frame;
use crate::base::backtrace::{self, Activation, is_on_own_stack};
use crate::memory::object::Object;
use crate::memory::shadow;
use crate::sys::cpu::stack_pointer;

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
    let floor = match outer {
        Some(outer) => outer.range.start,
        None if is_on_own_stack(address) => stack_pointer(),
        None => address.saturating_sub(LONGEST_SEARCH),
    };
    let frame_starts_from = |floor| {
        let marks = shadow::marks_backwards(floor..address.saturating_add(GRANULE));
        marks.filter(|&(_, mark)| mark == Mark::FrameStart)
    };
    // Most addresses are on no stack, and this spares them the unwinder.
    frame_starts_from(floor).next()?;
    let activation = backtrace::activation_holding(address);
    let (floor, most_frames) = match &activation {
        Some(activation) => (activation.frame.start, usize::MAX),
        None => (floor, FRAMES_SEARCHED),
    };
    frame_starts_from(floor)
        .take(most_frames)
        .filter_map(|(start, _)| Frame::read(start))
        .filter(|frame| frame.range().contains(&address))
        .find_map(|frame| life_of(&frame, activation.clone()).map(|life| (frame, life)))
}

/// `known` is the call that holds the frame, if the stack has already been unwound to it.
fn life_of(frame: &Frame, known: Option<Activation>) -> Option<Life> {
    match known.or_else(|| backtrace::activation_holding(frame.range().start)) {
        Some(activation) => is_owner(&activation, frame).then_some(Life::Confirmed),
        None => frame.has_its_return_address().then_some(Life::Presumed),
    }
}

fn is_owner(activation: &Activation, frame: &Frame) -> bool {
    activation.return_slot == frame.return_slot() && activation.runs(frame.code())
}
