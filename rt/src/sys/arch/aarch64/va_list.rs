//! The `va_list` of the standard calling convention.

/// Each offset is negative while registers are left, and counts from the end of their area.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    on_stack: usize,
    integers_end: usize,
    vectors_end: usize,
    integer_offset: i32,
    vector_offset: i32,
}

impl VaList {
    pub const INTEGER_REGISTERS: usize = 8;
    const VECTOR_BYTES: usize = 8 * 16;

    /// What `va_start` makes after `named` integers in registers. The saved vectors follow the integers.
    pub fn new(named: usize, saved_registers: usize, on_stack: usize) -> VaList {
        let integers_end = saved_registers + 8 * Self::INTEGER_REGISTERS;
        VaList {
            on_stack,
            integers_end,
            vectors_end: integers_end + Self::VECTOR_BYTES,
            integer_offset: -8 * (Self::INTEGER_REGISTERS - named) as i32,
            vector_offset: -(Self::VECTOR_BYTES as i32),
        }
    }

    /// Floating-point values are only ever skipped, so where they are is left out.
    pub fn to_words(self) -> [usize; 3] {
        let [low, high] = [self.integer_offset, self.vector_offset].map(|it| it as u32 as usize);
        [low | high << 32, self.on_stack, self.integers_end]
    }

    pub fn from_words([offsets, on_stack, integers_end]: [usize; 3]) -> VaList {
        let (integer_offset, vector_offset) = (offsets as i32, (offsets >> 32) as i32);
        VaList { on_stack, integers_end, vectors_end: 0, integer_offset, vector_offset }
    }

    /// # Safety
    /// The list is live, and its next value is an integer or a pointer.
    pub unsafe fn next_word(&mut self) -> usize {
        let end = if self.integer_offset < 0 {
            self.integer_offset += 8;
            self.integers_end.wrapping_add_signed(self.integer_offset as isize)
        } else {
            self.on_stack += 8;
            self.on_stack
        };
        // SAFETY: the caller promises that the list is live and has such a value next.
        unsafe { ((end - 8) as *const usize).read() }
    }

    pub fn skip_double(&mut self) {
        self.skip_floating(8);
    }

    pub fn skip_long_double(&mut self) {
        self.skip_floating(16);
    }

    fn skip_floating(&mut self, size: usize) {
        if self.vector_offset < 0 {
            self.vector_offset += 16
        } else {
            self.on_stack = self.on_stack.next_multiple_of(size) + size
        }
    }
}
