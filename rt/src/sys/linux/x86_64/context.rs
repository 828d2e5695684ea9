//! The kernel's record of the thread that a signal interrupted.

use std::arch::naked_asm;
use std::ffi::c_int;
use std::ops::Range;

use crate::sys::cpu::{Peek, RED_ZONE, RETURN_SLOT, Registers, decode};

/// The address of the code to which a handler returns.
pub fn restorer() -> usize {
    #[unsafe(naked)]
    extern "C" fn code() {
        // Unwinders know a signal frame by these very instructions.
        naked_asm!("mov rax, {}", "syscall", const libc::SYS_rt_sigreturn);
    }
    code as *const () as usize
}

/// The registers that a signal's frame holds, if its tables do not say. The C library's do.
pub fn interrupted_registers<Memory: Peek>(_: &Registers) -> Option<Registers> {
    None
}

/// A thread as a signal found it.
#[repr(transparent)]
pub struct SignalContext(libc::ucontext_t);

impl SignalContext {
    fn register(&self, number: c_int) -> usize {
        self.0.uc_mcontext.gregs[number as usize] as usize
    }

    pub fn program_counter(&self) -> usize {
        self.register(libc::REG_RIP)
    }

    pub fn stack_pointer(&self) -> usize {
        self.register(libc::REG_RSP)
    }

    pub fn frame_pointer(&self) -> usize {
        self.register(libc::REG_RBP)
    }

    /// The return address of a call whose target has not yet run an instruction.
    pub fn return_address_on_entry<Memory: Peek>(&self) -> Option<usize> {
        let slot = Some(self.stack_pointer()).filter(|it| it.is_multiple_of(RETURN_SLOT))?;
        Memory::bytes(slot).map(usize::from_ne_bytes)
    }

    /// If the fast path of a virtual call could not read its object, this makes the thread go on in
    /// the slow path, which warns of that, and returns true.
    pub fn leave_fast_path<Memory: Peek>(&mut self) -> bool {
        let cold_block = decode::cold_block_of_vptr_read::<Memory>(self.program_counter());
        cold_block.map(|it| self.0.uc_mcontext.gregs[libc::REG_RIP as usize] = it as i64).is_some()
    }

    /// Whether the instruction is a fast path's load of the shadow.
    pub fn reads_shadow<Memory: Peek>(&self) -> bool {
        decode::reads_shadow::<Memory>(self.program_counter())
    }

    /// Whether the page fault that raised the signal came from a write.
    pub fn faulted_on_write<Memory: Peek>(&self) -> Option<bool> {
        const WRITE_BIT: usize = 1 << 1;
        Some(self.register(libc::REG_ERR) & WRITE_BIT != 0)
    }

    pub fn lowest_live_address(&self) -> usize {
        self.stack_pointer().saturating_sub(RED_ZONE)
    }

    /// The instruction at which the thread waits in a system call, if it does. `syscall` leaves its
    /// return address in `rcx`, and the kernel steps back to a call that it will restart.
    pub fn system_call<Memory: Peek>(&self) -> Option<usize> {
        const LENGTH: usize = 2;
        let (next, instruction) = (self.register(libc::REG_RCX), self.register(libc::REG_RIP));
        [instruction, instruction + LENGTH].contains(&next).then_some(instruction)
    }

    /// The register in which a system call leaves its result.
    pub fn result(&self) -> usize {
        self.register(libc::REG_RAX)
    }

    /// The words in all registers. Vector registers count, since copies of pointers pass through them.
    pub fn registers(&self) -> Vec<usize> {
        // In words of the standard `xsave` layout, with the kernel's note on how much it saved.
        const XMM: Range<usize> = 20..52;
        const AVX_AND_AVX512: Range<usize> = 72..336;
        const NOTE_MAGIC: (usize, u32) = (58, 0x4650_5853);
        const NOTE_SIZE: usize = 60;

        let mut words: Vec<_> = (libc::REG_R8..=libc::REG_RSP).map(|n| self.register(n)).collect();
        let area = self.0.uc_mcontext.fpregs.cast::<usize>();
        if !area.is_null() {
            // SAFETY: the first 512 bytes are always there, and the note says how many more.
            let word = |index: usize| unsafe { area.add(index).read() };
            let has_note = word(NOTE_MAGIC.0) as u32 == NOTE_MAGIC.1;
            let saved = if has_note { word(NOTE_SIZE) as u32 as usize / 8 } else { 0 };
            words.extend(XMM.chain(AVX_AND_AVX512.take_while(|&index| index < saved)).map(word));
        }
        words
    }
}
