//! Hints to the compiler, which are no instruction on any processor.

use std::arch::asm;

/// Keeps the compiler from turning the branch that leads here into a conditional move.
#[inline(always)]
pub fn keep_branch() {
    // SAFETY: there is no instruction.
    unsafe { asm!("", options(nomem, nostack, preserves_flags)) };
}

/// Makes the compiler keep `address` itself from here on, rather than a way to compute it again.
#[inline(always)]
pub fn pinned(mut address: usize) -> usize {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {} */", inout(reg) address, options(nostack, preserves_flags)) };
    address
}
