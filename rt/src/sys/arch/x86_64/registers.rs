//! The registers that an unwinder follows.

use std::arch::asm;

/// The numbers by which unwind tables name registers.
pub mod dwarf {
    use addr2line::gimli::{Register, X86_64};

    pub const FRAME_POINTER: Register = X86_64::RBP;
    pub const STACK_POINTER: Register = X86_64::RSP;
    pub const RETURN_ADDRESS: Register = X86_64::RA;
    /// The registers that a call leaves alone.
    pub const CALLEE_SAVED: [Register; 6] =
        [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

    /// The most registers that the unwind table of a compiled function has rules for.
    pub const MOST_SAVED_BY_FUNCTION: usize = 8;
    /// The most registers that the unwind table of a signal frame or a context switch has rules for.
    pub const MOST_SAVED_BY_CONTEXT: usize = 24;
}

/// The sixteen general registers and the program counter, by their DWARF numbers.
#[derive(Clone)]
pub struct Registers {
    values: [usize; 17],
    /// A bit for each register whose value is known.
    known: u32,
}

impl Registers {
    /// The calling function's callee-saved registers, as if it made a call here.
    #[inline(always)]
    pub fn here() -> Registers {
        let mut values = [0; 17];
        // SAFETY: this only writes the array.
        unsafe {
            asm!(
                "mov [rdi + 8 * 3], rbx", "mov [rdi + 8 * 6], rbp", "mov [rdi + 8 * 7], rsp",
                ".irp n, 12, 13, 14, 15", "mov [rdi + 8 * \\n], r\\n", ".endr",
                "lea rax, [rip]", "mov [rdi + 8 * 16], rax",
                in("rdi") &raw mut values,
                out("rax") _,
                options(nostack, preserves_flags),
            );
        }
        let known = [3, 6, 7, 12, 13, 14, 15, 16].into_iter().map(|number| 1 << number).sum();
        Registers { values, known }
    }

    pub fn get(&self, number: u16) -> Option<usize> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 != 0)
    }

    /// Sets a register, or makes it unknown. Other registers, such as vectors, are ignored.
    pub fn set(&mut self, number: u16, value: Option<usize>) {
        if let Some(place) = self.values.get_mut(usize::from(number)) {
            *place = value.unwrap_or(0);
            self.known = self.known & !(1 << number) | u32::from(value.is_some()) << number;
        }
    }
}
