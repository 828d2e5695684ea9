//! The data layouts of x86-64 Linux that the runtime reads: `va_list`, and a signal's context.

use coretrace_abi::shadow::GRANULE;
use coretrace_abi::target::HOST;

use super::{Caller, Touch};
use crate::sys::memory::is_readable;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    on_stack: usize,
    saved_registers: usize,
}

impl VaList {
    const INTEGERS_END: u32 = 6 * 8;
    const FLOATS_END: u32 = Self::INTEGERS_END + 8 * 16;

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
        // SAFETY: as documented.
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

/// What the processor says about a fatal signal.
pub struct Fault {
    /// The faulting instruction, as if it had called us.
    pub caller: Caller,
    /// The processor gives none for an address outside the 48 bits, or for a misaligned vector.
    pub address: Option<usize>,
    pub touch: Touch,
    pub stack_pointer: usize,
}

/// Has an interrupted thread go on elsewhere, if `choose` gives a place for its program counter.
pub fn divert(context: &mut libc::ucontext_t, choose: fn(usize) -> Option<usize>) -> bool {
    let pc = &mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
    choose(*pc as usize).map(|place| *pc = place as i64).is_some()
}

impl Fault {
    pub fn read(info: &libc::siginfo_t, context: &libc::ucontext_t) -> Fault {
        const WRITE_BIT: usize = 1 << 1;
        let register = |number: i32| context.uc_mcontext.gregs[number as usize] as usize;
        let (pc, stack_pointer, frame_pointer) =
            (register(libc::REG_RIP), register(libc::REG_RSP), register(libc::REG_RBP));
        // SAFETY: the signals that we handle all fill this field.
        let mut address =
            (info.si_code != libc::SI_KERNEL).then(|| unsafe { info.si_addr() } as usize);
        let mut return_address = pc + 1;
        let mut touch =
            if register(libc::REG_ERR) & WRITE_BIT == 0 { Touch::Read } else { Touch::Write };
        if address == Some(pc) && info.si_signo != libc::SIGFPE {
            touch = Touch::Execute;
            if stack_pointer.is_multiple_of(size_of::<usize>()) && is_readable(stack_pointer) {
                // SAFETY: just checked. A call to nowhere has left its return address on top.
                return_address = unsafe { *(stack_pointer as *const usize) };
            }
        } else if reads_shadow(pc) {
            touch = Touch::Unknown;
            address =
                address.map(|shadow| shadow.wrapping_sub(HOST.shadow_offset).wrapping_mul(GRANULE));
        }
        Fault { caller: Caller { return_address, frame_pointer }, address, touch, stack_pointer }
    }
}

/// Whether the instruction is a filter's load, which faults in place of a wild access.
fn reads_shadow(pc: usize) -> bool {
    const LENGTH: usize = 12;
    // SAFETY: both ends are checked first.
    let bytes = (is_readable(pc) && is_readable(pc + LENGTH))
        .then(|| unsafe { (pc as *const [u8; LENGTH]).read() });
    bytes.is_some_and(|bytes| displacement(&bytes) == Some(HOST.shadow_offset as u32))
}

/// The 32-bit displacement from a register in the instruction that starts `code`, if it has one.
fn displacement(code: &[u8]) -> Option<u32> {
    let is_prefix = |byte: &&u8| matches!(**byte, 0x40..=0x4f | 0x66 | 0xf2 | 0xf3);
    let code = &code[code.iter().take_while(is_prefix).count()..];
    let opcode_length = match *code.first()? {
        0x0f => 2,
        0xc5 => 3,
        0xc4 => 4,
        _ => 1,
    };
    let (&mod_rm, rest) = code.get(opcode_length..)?.split_first()?;
    let (has_displacement, has_index_byte) = (mod_rm >> 6 == 0b10, mod_rm & 0b111 == 0b100);
    let bytes = rest.get(usize::from(has_index_byte)..)?.first_chunk()?;
    has_displacement.then_some(u32::from_le_bytes(*bytes))
}

#[test]
fn a_displacement_is_not_taken_from_the_next_instruction() {
    let offset = (HOST.shadow_offset as u32).to_le_bytes();
    let of = |start: &[u8]| displacement(&[start, &offset].concat());
    // `movzbl OFFSET(%r12), %eax`, and `cmpb` with `OFFSET(%rdx)`.
    assert_eq!(
        [of(&[0x41, 0x0f, 0xb6, 0x84, 0x24]), of(&[0x80, 0xba])],
        [Some(HOST.shadow_offset as u32); 2]
    );
    // `mov (%rcx), %eax`, followed by a store to the shadow.
    assert_eq!(of(&[0x8b, 0x01, 0x48, 0x89, 0x93]), None);
}
