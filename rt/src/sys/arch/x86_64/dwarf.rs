//! How unwind tables describe this processor's registers and frames.

use std::arch::asm;

use addr2line::gimli::{Register, Vendor, X86_64};

pub const VENDOR: Vendor = Vendor::Default;

pub const FRAME_POINTER: Register = X86_64::RBP;
pub const STACK_POINTER: Register = X86_64::RSP;
pub const RETURN_ADDRESS: Register = X86_64::RA;
pub const PROGRAM_COUNTER: Register = RETURN_ADDRESS;
/// The registers that a call leaves alone.
pub const CALLEE_SAVED: [Register; 6] =
    [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

/// The most registers that the unwind table of a compiled function has rules for.
pub const MOST_SAVED_BY_FUNCTION: usize = 8;
/// The most registers that the unwind table of a signal frame or a context switch has rules for.
pub const MOST_SAVED_BY_CONTEXT: usize = 24;

/// The bits that count the words from a saved frame pointer to the end of the return address.
/// Registers are saved first, so these are ample.
pub const SAVED_AT_BITS: u32 = 7;
/// The bits that count the words of a frame above its return address. There are none.
pub const ABOVE_BITS: u32 = 0;

/// Stores the callee-saved registers, the stack pointer and the program counter by their numbers.
#[inline(always)]
pub fn store_registers(values: &mut [usize; 17]) {
    // SAFETY: this only writes the array.
    unsafe {
        asm!(
            "mov [rdi + 8 * 3], rbx", "mov [rdi + 8 * 6], rbp", "mov [rdi + 8 * 7], rsp",
            ".irp n, 12, 13, 14, 15", "mov [rdi + 8 * \\n], r\\n", ".endr",
            "lea rax, [rip]", "mov [rdi + 8 * 16], rax",
            in("rdi") values,
            out("rax") _,
            options(nostack, preserves_flags),
        );
    }
}
