//! The `va_list` of the System V ABI.

#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    on_stack: usize,
    saved_registers: usize,
}

impl VaList {
    pub const INTEGER_REGISTERS: usize = 6;
    const INTEGERS_END: u32 = Self::INTEGER_REGISTERS as u32 * 8;
    const FLOATS_END: u32 = Self::INTEGERS_END + 8 * 16;

    /// What `va_start` makes after `named` integers in registers.
    pub fn new(named: usize, saved_registers: usize, on_stack: usize) -> VaList {
        let (integer_offset, float_offset) = (8 * named as u32, Self::INTEGERS_END);
        VaList { integer_offset, float_offset, on_stack, saved_registers }
    }

    pub fn to_words(self) -> [usize; 3] {
        [
            self.integer_offset as usize | (self.float_offset as usize) << 32,
            self.on_stack,
            self.saved_registers,
        ]
    }

    pub fn from_words([offsets, on_stack, saved_registers]: [usize; 3]) -> VaList {
        VaList {
            integer_offset: offsets as u32,
            float_offset: (offsets >> 32) as u32,
            on_stack,
            saved_registers,
        }
    }

    /// # Safety
    /// The list is live, and its next value is an integer or a pointer.
    pub unsafe fn next_word(&mut self) -> usize {
        let address = if self.integer_offset < Self::INTEGERS_END {
            self.integer_offset += 8;
            self.saved_registers + self.integer_offset as usize
        } else {
            self.on_stack += 8;
            self.on_stack
        };
        // SAFETY: the caller promises that the list is live and has such a value next.
        unsafe { ((address - 8) as *const usize).read() }
    }

    pub fn skip_double(&mut self) {
        if self.float_offset < Self::FLOATS_END {
            self.float_offset += 16
        } else {
            self.on_stack += 8
        }
    }

    pub fn skip_long_double(&mut self) {
        self.on_stack = self.on_stack.next_multiple_of(16) + 16;
    }
}
