//! Finds the call under way whose frame holds an address.

use std::ops::Range;

use super::eh_frame::Function;
use super::unwind;

#[derive(Clone)]
pub struct Activation {
    /// The frame runs from the function's stack pointer to its caller's.
    pub frame: Range<usize>,
    pub return_slot: usize,
    function: usize,
    /// Where its function will go on.
    pub resumes_at: usize,
    pub returns_to: usize,
}

impl Activation {
    /// Whether its function is the one with this return address inside.
    pub fn runs(&self, code: usize) -> bool {
        Function::at(code.wrapping_sub(1)).is_some_and(|found| found.start() == self.function)
    }
}

/// The call whose frame holds `address`. There is none on another stack, or above where the unwind
/// tables end.
pub fn activation_holding(address: usize) -> Option<Activation> {
    let (mut holder, mut returns_to) = (None, 0);
    unwind::walk(|frame| {
        if holder.is_some() {
            returns_to = frame.return_address;
            return false;
        }
        let range = frame.stack_pointer..frame.canonical_frame_address.unwrap_or(0);
        let is_holder = !frame.joins_stacks && range.contains(&address);
        holder = is_holder.then_some(Activation {
            frame: range,
            return_slot: frame.return_slot,
            function: frame.function,
            resumes_at: frame.return_address,
            returns_to: 0,
        });
        true
    });
    holder.map(|holder| Activation { returns_to, ..holder })
}
