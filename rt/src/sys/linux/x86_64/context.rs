//! The kernel's records of a signal: its action, and the registers of the thread that it interrupted.

use std::arch::naked_asm;
use std::ffi::c_int;
use std::ops::Range;

use crate::sys::cpu::RED_ZONE;

pub type Handler = extern "C" fn(c_int, &libc::siginfo_t, &mut SignalContext);

/// The argument of `rt_sigaction`. Its default value stands for the signal's default action.
#[derive(Default)]
#[repr(C)]
pub struct KernelAction {
    pub handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

impl KernelAction {
    pub fn blocking_all(handler: Handler, flags: c_int) -> KernelAction {
        const HAS_RESTORER: usize = 0x0400_0000;
        let (handler, restorer) = (handler as usize, return_from_signal as *const () as usize);
        KernelAction { handler, flags: flags as usize | HAS_RESTORER, restorer, mask: u64::MAX }
    }
}

#[unsafe(naked)]
extern "C" fn return_from_signal() {
    // Unwinders know a signal frame by these very instructions.
    naked_asm!("mov rax, {}", "syscall", const libc::SYS_rt_sigreturn);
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

    /// Makes the thread go on at `address` when the handler returns.
    pub fn resume_at(&mut self, address: usize) {
        self.0.uc_mcontext.gregs[libc::REG_RIP as usize] = address as i64;
    }

    /// Whether the page fault that raised the signal came from a write.
    pub fn faulted_on_write(&self) -> bool {
        const WRITE_BIT: usize = 1 << 1;
        self.register(libc::REG_ERR) & WRITE_BIT != 0
    }

    pub fn lowest_live_address(&self) -> usize {
        self.stack_pointer().saturating_sub(RED_ZONE)
    }

    /// The instruction at which the thread waits in a system call, if it does. `syscall` leaves its
    /// return address in `rcx`, and the kernel steps back to a call that it will restart.
    pub fn system_call(&self) -> Option<usize> {
        const LENGTH: usize = 2;
        let (next, instruction) = (self.register(libc::REG_RCX), self.register(libc::REG_RIP));
        [instruction, instruction + LENGTH].contains(&next).then_some(instruction)
    }

    /// Whether the signal made a system call fail.
    pub fn was_woken(&self) -> bool {
        self.register(libc::REG_RAX) == -libc::EINTR as usize && self.system_call().is_some()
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
