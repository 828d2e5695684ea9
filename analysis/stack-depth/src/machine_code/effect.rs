//! What an instruction does to the stack, in terms that are the same on every machine.

use crate::facts::Transfer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect<'a> {
    /// Control passes to the function with this symbol.
    Direct(&'a str, Transfer),
    /// Control passes to a function that only a run knows.
    Indirect,
    /// The stack grows by this many bytes, or shrinks if the number is negative.
    Grow(i64),
    /// The stack pointer is rounded down to a multiple of this.
    Align(u64),
    /// The decoder does not know the instruction, so the calls after it may be missed.
    Undecodable,
}
