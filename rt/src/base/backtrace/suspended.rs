//! What a function further up this thread's stack would find if its call returned now.
//!
//! A scan starts from there, since the frames below it are full of pointers that are no longer held.

use super::unwind;
use crate::sys::cpu::{Caller, preserved_vector_words, stack_pointer};

/// The frame that is wanted is never far up.
const FRAMES_SEARCHED: usize = 16;

#[derive(Clone)]
pub struct Suspended {
    /// Nothing below this is live.
    pub stack_pointer: usize,
    pub registers: Vec<usize>,
}

pub struct Call {
    pub return_address: usize,
    /// The start of the function that made it.
    pub function: usize,
}

/// The state of the call under way that `choose` picks, from a list that starts with this
/// function's own. If the unwind tables end before that call, the last one serves; if it picks
/// none, the first. Either only makes more of the stack count as live.
#[inline(never)]
pub fn suspended_at(choose: impl FnOnce(&[Call]) -> Option<usize>) -> Suspended {
    let vectors = preserved_vector_words();
    let (mut calls, mut states) = (Vec::new(), Vec::new());
    unwind::walk(|frame| {
        calls.push(Call { return_address: frame.return_address, function: frame.function });
        let (stack_pointer, registers) = (frame.stack_pointer, frame.callee_saved_registers());
        states.push(Suspended { stack_pointer, registers });
        calls.len() < FRAMES_SEARCHED
    });
    let chosen = states.into_iter().take(choose(&calls).unwrap_or(0) + 1).next_back();
    let mut state =
        chosen.unwrap_or(Suspended { stack_pointer: stack_pointer(), registers: Vec::new() });
    state.registers.extend(vectors);
    state
}

pub fn suspended_caller(caller: Caller) -> Suspended {
    suspended_at(|calls| calls.iter().position(|call| call.return_address == caller.return_address))
}
