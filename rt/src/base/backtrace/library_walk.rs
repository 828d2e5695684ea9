//! Walks out of a library by its unwind tables, to the checked code that called it.

use super::rule::Rule;
use super::rule_cache::rule_for;
use super::stack_reader::{KnownStack, StackReader};
use super::walk::Frames;
use crate::sys::cpu::dwarf::{FRAME_POINTER, PROGRAM_COUNTER, STACK_POINTER};
use crate::sys::cpu::{Caller, FRAME_RECORD, RETURN_SLOT, Registers, unsigned};
use crate::sys::memory::PAGE;

/// Bounds the cost of an allocation deep in code that no checked code called.
pub const MOST_LIBRARY_FRAMES: usize = 128;

/// How far a call into the C library can be from that of the hook before it.
const LONGEST_ARGUMENT_SETUP: usize = 256;

/// A function's registers at a call that it made.
#[derive(Clone, Copy)]
pub struct Frame {
    pub call: Caller,
    pub stack_pointer: usize,
}

impl Frame {
    #[inline(always)]
    fn outer(self, rule: Rule, stack: &mut StackReader) -> Option<Frame> {
        let mut call = self.call;
        let stack_pointer = match rule {
            Rule::Unknown | Rule::Outermost => return None,
            Rule::FramePointer { above } | Rule::Checked { above } => {
                call = stack.frame_record(call.frame_pointer)?;
                self.call.frame_pointer + FRAME_RECORD + above
            }
            Rule::Sized { bytes, above, saved_at, .. } => {
                let end = self.stack_pointer + bytes;
                if saved_at != 0 {
                    call.frame_pointer = stack.word(end - saved_at)?;
                }
                call.return_address = unsigned(stack.word(end - RETURN_SLOT)?);
                end + above
            }
        };
        (call.return_address >= PAGE).then_some(Frame { call, stack_pointer })
    }
}

/// Adds the innermost `depth` frames before checked code, and `depth` more from there on.
#[inline(always)]
pub fn walk(stack: &KnownStack, mut frame: Frame, depth: usize, frames: &mut Frames) {
    let mut stack = stack.reader();
    let mut has_reached_checked = false;
    frames.allow(depth);
    // Tables serve beyond checked code too: a library may have called a template's checked copy.
    for steps in 1.. {
        let rule = rule_for(frame.call.return_address);
        if rule.is_checked() && !has_reached_checked {
            has_reached_checked = true;
            frames.allow(depth);
        } else if rule == Rule::Outermost && steps > 1 {
            // `_start` is in the executable, and would pass for the user's code.
            break;
        } else if rule == Rule::Unknown {
            // From here on a return address is a guess, and must not be looked up.
            if !has_reached_checked {
                frames.allow(depth);
            }
            frames.follow_frame_pointers(frame.call, &mut stack);
            break;
        }
        frames.push(frame.call.return_address);
        if frames.is_full() && (has_reached_checked || steps >= MOST_LIBRARY_FRAMES) {
            break;
        }
        let Some(outer) = frame.outer(rule, &mut stack) else { break };
        frame = outer;
    }
}

/// Walks out of the runtime to the frame that made `call`. If that was a call of a hook that has
/// returned, the frame is now in the library call that followed it.
#[inline(never)]
pub fn frame_of(stack: &KnownStack, call: Caller) -> Option<Frame> {
    let (here, mut stack) = (Registers::here(), stack.reader());
    let (return_address, frame_pointer) =
        (here.get(PROGRAM_COUNTER.0)?, here.get(FRAME_POINTER.0)?);
    let first = Frame {
        call: Caller { return_address, frame_pointer },
        stack_pointer: here.get(STACK_POINTER.0)?,
    };
    let outer = |frame: &Frame| frame.outer(rule_for(frame.call.return_address), &mut stack);
    std::iter::successors(Some(first), outer).take(MOST_LIBRARY_FRAMES).find(|frame| {
        frame.call.return_address.wrapping_sub(call.return_address) <= LONGEST_ARGUMENT_SETUP
    })
}
