//! The kernel's record of the thread that a signal interrupted.

use std::arch::naked_asm;
use std::mem::offset_of;

use crate::sys::cpu::decode::{self, LENGTH, SYSTEM_CALL};
use crate::sys::cpu::dwarf::{PROGRAM_COUNTER, STACK_POINTER};
use crate::sys::cpu::{Peek, Registers, unsigned};

/// The address of the code to which a handler returns.
pub fn restorer() -> usize {
    #[unsafe(naked)]
    extern "C" fn code() {
        // Unwinders know a signal frame by the last two instructions, unless the byte before them
        // belongs to a function with unwind tables.
        naked_asm!("nop", "mov x8, #{}", "svc #0", const libc::SYS_rt_sigreturn);
    }
    code as *const () as usize + LENGTH
}

/// The registers that a signal's frame holds, if `frame` is about to return from one. The kernel gives
/// that code no usable tables.
pub fn interrupted_registers<Memory: Peek>(frame: &Registers) -> Option<Registers> {
    const CHOOSE_CALL: u32 = 0xd280_0008 | (libc::SYS_rt_sigreturn as u32) << 5;
    const FIRST: usize =
        size_of::<libc::siginfo_t>() + offset_of!(libc::ucontext_t, uc_mcontext.regs);
    let counter = frame.get(PROGRAM_COUNTER.0)?;
    let code = [0, LENGTH].map(|at| decode::instruction::<Memory>(counter.wrapping_add(at)));
    (code == [Some(CHOOSE_CALL), Some(SYSTEM_CALL)]).then_some(())?;
    // The stack pointer and the program counter follow the others, in the order of their numbers.
    let saved = Memory::bytes::<{ 8 * 33 }>(frame.get(STACK_POINTER.0)?.checked_add(FIRST)?)?;
    let mut registers = frame.clone();
    for (number, &word) in (0..).zip(saved.as_chunks().0) {
        registers.set(number, Some(usize::from_ne_bytes(word)));
    }
    Some(registers)
}

/// A thread that waits in a system call is past its instruction, unless the kernel has stepped back to
/// restart it.
pub(super) fn system_call_at<Memory: Peek>(counter: usize) -> Option<usize> {
    let is_call = |at| decode::instruction::<Memory>(at) == Some(SYSTEM_CALL);
    (is_call(counter) || is_call(counter.wrapping_sub(LENGTH))).then_some(counter)
}

/// A thread as a signal found it.
#[repr(transparent)]
pub struct SignalContext(libc::ucontext_t);

impl SignalContext {
    fn register(&self, number: usize) -> usize {
        self.0.uc_mcontext.regs[number] as usize
    }

    pub fn program_counter(&self) -> usize {
        self.0.uc_mcontext.pc as usize
    }

    pub fn stack_pointer(&self) -> usize {
        self.0.uc_mcontext.sp as usize
    }

    pub fn frame_pointer(&self) -> usize {
        self.register(29)
    }

    /// The return address of a call whose target has not yet run an instruction.
    pub fn return_address_on_entry<Memory: Peek>(&self) -> Option<usize> {
        Some(unsigned(self.register(30)))
    }

    /// If a fast path could not read the shadow of a wild address, this makes the thread go on as if it
    /// had read zero, and returns true.
    pub fn leave_fast_path<Memory: Peek>(&mut self) -> bool {
        let load = decode::instruction::<Memory>(self.program_counter());
        let Some(load) = load.filter(|_| self.reads_shadow::<Memory>()) else { return false };
        let machine = &mut self.0.uc_mcontext;
        machine.regs.get_mut(load as usize & 31).into_iter().for_each(|result| *result = 0);
        machine.pc += LENGTH as u64;
        true
    }

    /// Whether the instruction is a fast path's load of the shadow.
    pub fn reads_shadow<Memory: Peek>(&self) -> bool {
        decode::reads_shadow::<Memory>(self.program_counter(), &self.0.uc_mcontext.regs)
    }

    /// Whether the page fault that raised the signal came from a write. An emulator leaves out the
    /// kernel's record of that, but the instruction tells too.
    pub fn faulted_on_write<Memory: Peek>(&self) -> Option<bool> {
        decode::writes(decode::instruction::<Memory>(self.program_counter())?)
    }

    pub fn lowest_live_address(&self) -> usize {
        self.stack_pointer()
    }

    /// The instruction at which the thread waits in a system call, if it does.
    pub fn system_call<Memory: Peek>(&self) -> Option<usize> {
        system_call_at::<Memory>(self.program_counter())
    }

    /// The register in which a system call leaves its result.
    pub fn result(&self) -> usize {
        self.register(0)
    }

    /// The words in all registers. Vector registers count, since copies of pointers pass through them.
    pub fn registers(&self) -> Vec<usize> {
        // Records follow the general registers, each with its kind and its size. Those that do not
        // fit lie elsewhere, and one record says where.
        const RECORDS: usize = offset_of!(libc::ucontext_t, uc_mcontext.pstate) + 16;
        const VECTORS: [u32; 2] = [0x4650_8001, 0x5356_4501];
        const MORE: u32 = 0x4558_5401;

        let mut words = Vec::from_iter(self.0.uc_mcontext.regs.map(|word| word as usize));
        let mut record = (&raw const self.0).cast::<usize>().wrapping_byte_add(RECORDS);
        // SAFETY: the kernel has written the records, and ended them with an empty one.
        unsafe {
            while let [kind, size @ 1..=u32::MAX] = record.cast::<[u32; 2]>().read() {
                if VECTORS.contains(&kind) {
                    words.extend(&std::slice::from_raw_parts(record, size as usize / 8)[2..]);
                }
                record = match kind {
                    MORE => record.add(1).read() as _,
                    _ => record.byte_add(size as usize),
                };
            }
        }
        words
    }
}
