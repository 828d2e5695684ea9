//! How unwind tables describe this processor's registers and frames.

use std::arch::asm;

use addr2line::gimli::{AArch64, Register, Vendor};

/// Its tables say where the return address is signed.
pub const VENDOR: Vendor = Vendor::AArch64;

pub const FRAME_POINTER: Register = AArch64::X29;
pub const STACK_POINTER: Register = AArch64::SP;
pub const RETURN_ADDRESS: Register = AArch64::X30;
pub const PROGRAM_COUNTER: Register = AArch64::PC;
/// The general registers that a call leaves alone.
#[rustfmt::skip]
pub const CALLEE_SAVED: [Register; 11] = {
    use AArch64 as R;
    [R::X19, R::X20, R::X21, R::X22, R::X23, R::X24, R::X25, R::X26, R::X27, R::X28, R::X29]
};

/// The most registers that the unwind table of a compiled function has rules for: twelve general ones,
/// eight vectors, the vectors' length and the state of the signature.
pub const MOST_SAVED_BY_FUNCTION: usize = 24;
/// The most registers that the unwind table of a context switch has rules for.
pub const MOST_SAVED_BY_CONTEXT: usize = 64;

/// The bits that count the words from a saved frame pointer to the end of the return address. The two
/// are saved as a pair.
pub const SAVED_AT_BITS: u32 = 2;
/// The bits that count the words of a frame above its return address. GCC keeps all locals there.
pub const ABOVE_BITS: u32 = 12;

/// Stores the callee-saved registers, the stack pointer and the program counter by their numbers.
#[inline(always)]
pub fn store_registers(values: &mut [usize; 33]) {
    // SAFETY: this only writes the array.
    unsafe {
        asm!(
            ".irp n, 19,20,21,22,23,24,25,26,27,28,29", "str x\\n, [x0, #8 * \\n]", ".endr",
            "mov x1, sp", "str x1, [x0, #8 * 31]",
            "adr x1, .", "str x1, [x0, #8 * 32]",
            in("x0") values,
            out("x1") _,
            options(nostack, preserves_flags),
        );
    }
}
