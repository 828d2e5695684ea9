//! The registers that an unwinder follows.

use super::dwarf::{self, PROGRAM_COUNTER, STACK_POINTER};

const COUNT: usize = PROGRAM_COUNTER.0 as usize + 1;

/// The general registers and the program counter, by their DWARF numbers.
#[derive(Clone)]
pub struct Registers {
    values: [usize; COUNT],
    /// A bit for each register whose value is known.
    known: u64,
}

impl Registers {
    /// The calling function's callee-saved registers, as if it made a call here.
    #[inline(always)]
    pub fn here() -> Registers {
        let mut values = [0; COUNT];
        dwarf::store_registers(&mut values);
        let stored = dwarf::CALLEE_SAVED.into_iter().chain([STACK_POINTER, PROGRAM_COUNTER]);
        Registers { values, known: stored.map(|register| 1 << register.0).sum() }
    }

    pub fn get(&self, number: u16) -> Option<usize> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 != 0)
    }

    /// Sets a register, or makes it unknown. Other registers, such as vectors, are ignored.
    pub fn set(&mut self, number: u16, value: Option<usize>) {
        if let Some(place) = self.values.get_mut(usize::from(number)) {
            *place = value.unwrap_or(0);
            self.known = self.known & !(1 << number) | u64::from(value.is_some()) << number;
        }
    }
}
