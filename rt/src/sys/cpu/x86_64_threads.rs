//! What a scan must know of a thread on x86-64 Linux: its registers, and glibc's descriptor.

use std::arch::{asm, naked_asm};
use std::ffi::{c_int, c_uint};
use std::mem::{MaybeUninit, offset_of};
use std::ops::Range;

use crate::sys::memory::{is_readable, words};
use crate::sys::signal::Handler;

/// The DWARF numbers of the registers that a call leaves alone.
pub const CALLEE_SAVED: [c_int; 6] = [3, 6, 12, 13, 14, 15];

/// A function that calls no other may keep data this far below its stack pointer.
pub const RED_ZONE: usize = 128;

/// Makes the compiler keep `address` itself from here on, rather than a way to compute it again.
#[inline(always)]
pub fn pinned(mut address: usize) -> usize {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {} */", inout(reg) address, options(nostack, preserves_flags)) };
    address
}

#[derive(Default)]
#[repr(C)]
pub struct KernelAction {
    pub handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

impl KernelAction {
    pub fn blocking_all(handler: Handler, flags: c_int, restorer: extern "C" fn()) -> KernelAction {
        const HAS_RESTORER: usize = 0x0400_0000;
        let (handler, restorer) = (handler as usize, restorer as usize);
        KernelAction { handler, flags: flags as usize | HAS_RESTORER, restorer, mask: u64::MAX }
    }
}

#[unsafe(naked)]
pub extern "C" fn return_from_signal() {
    // Unwinders know a signal frame by these very instructions.
    naked_asm!("mov rax, {}", "syscall", const libc::SYS_rt_sigreturn);
}

/// A thread as a signal found it.
pub struct Interrupted<'a>(pub &'a libc::ucontext_t);

impl Interrupted<'_> {
    fn register(&self, number: c_int) -> usize {
        self.0.uc_mcontext.gregs[number as usize] as usize
    }

    pub fn lowest_live_address(&self) -> usize {
        self.register(libc::REG_RSP).saturating_sub(RED_ZONE)
    }

    /// `syscall` leaves its return address in `rcx`. A call that will restart has been stepped back to.
    pub fn system_call(&self) -> Option<usize> {
        const LENGTH: usize = 2;
        let (next, instruction) = (self.register(libc::REG_RCX), self.register(libc::REG_RIP));
        [instruction, instruction + LENGTH].contains(&next).then_some(instruction)
    }

    /// Whether the signal made a system call fail.
    pub fn was_woken(&self) -> bool {
        self.register(libc::REG_RAX) == -libc::EINTR as usize && self.system_call().is_some()
    }

    /// With the vector registers, through which copies pass.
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

/// A thread as `ptrace` shows it.
#[repr(C)]
pub struct Traced {
    general: libc::user_regs_struct,
    vector: libc::user_fpregs_struct,
}

impl Traced {
    /// The requests that fill it, each with the offset of its part.
    pub const PARTS: [(c_uint, usize); 2] = [
        (libc::PTRACE_GETREGS, offset_of!(Traced, general)),
        (libc::PTRACE_GETFPREGS, offset_of!(Traced, vector)),
    ];

    pub fn descriptor(&self) -> Descriptor {
        Descriptor(self.general.fs_base as usize)
    }

    pub fn lowest_live_address(&self) -> usize {
        (self.general.rsp as usize).saturating_sub(RED_ZONE)
    }

    pub fn system_call(&self) -> Option<usize> {
        (self.general.orig_rax as i64 >= 0).then_some(self.general.rip as usize)
    }

    pub fn registers(&self) -> Vec<usize> {
        let start = std::ptr::from_ref(self) as usize;
        // SAFETY: these are the bytes of `self`.
        unsafe { words(start..start + size_of::<Traced>()) }.collect()
    }
}

/// Runs `body(argument)` on `stack`, in a new task that ends when `body` returns.
///
/// # Safety
/// The stack and the argument outlive the task, and `body` is safe under these `clone` flags.
pub unsafe fn clone_task<T>(
    flags: c_int,
    stack: &mut [MaybeUninit<u8>],
    body: extern "C" fn(&T),
    argument: *const T,
) -> Option<i32> {
    let result: isize;
    // SAFETY: as documented. The new task never leaves this statement.
    unsafe {
        asm!(
            "syscall", "test rax, rax", "jnz 2f",
            "and rsp, -16", "mov rdi, r13", "call r12",
            "mov eax, {exit}", "xor edi, edi", "syscall",
            "2:",
            exit = const libc::SYS_exit,
            inout("rax") libc::SYS_clone as isize => result,
            in("rdi") flags as usize, in("rsi") stack.as_mut_ptr_range().end,
            in("r12") body, in("r13") argument,
            out("rcx") _, out("r11") _,
        );
    }
    (result > 0).then_some(result as i32)
}

/// For the calls that `rustix` lacks. It leaves `errno` alone.
///
/// # Safety
/// The call must be safe with these arguments.
pub unsafe fn system_call<const N: usize>(
    number: libc::c_long,
    arguments: [usize; N],
) -> rustix::io::Result<usize> {
    let [a, b, c, d, e, f] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
    let result: isize;
    // SAFETY: as documented.
    unsafe {
        asm!(
            "syscall",
            inout("rax") number as isize => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            out("rcx") _, out("r11") _,
            options(nostack),
        );
    }
    match result {
        -4095..0 => Err(rustix::io::Errno::from_raw_os_error(-result as i32)),
        _ => Ok(result as usize),
    }
}

/// glibc's record of a thread, which is what a `pthread_t` points to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Descriptor(pub usize);

impl Descriptor {
    /// Up to here it holds only pointers to itself and to the thread's table of thread-locals.
    pub const HEADER: usize = 24;

    pub fn own() -> Descriptor {
        // SAFETY: always safe.
        Descriptor(unsafe { libc::pthread_self() } as usize)
    }

    fn word(self, offset: usize) -> Option<usize> {
        let address = self.0 + offset;
        // SAFETY: the word is aligned, and was just found readable.
        is_readable(address).then(|| unsafe { (address as *const usize).read_volatile() })
    }

    /// Whether the memory still holds a descriptor, which the ABI makes start with its own address.
    pub fn is_intact(self) -> bool {
        self.word(0) == Some(self.0)
    }

    /// Whether the thread was joined, or ended detached, so that nothing can ask for its result.
    /// glibc then sets a flag that debuggers read too, and clears it when it reuses the descriptor.
    pub fn is_retired(self) -> bool {
        const CANCEL_HANDLING: usize = 0x308;
        const EXITING_AND_TERMINATED: usize = 0x30;
        let flags = self.word(CANCEL_HANDLING).unwrap_or(0);
        flags & EXITING_AND_TERMINATED == EXITING_AND_TERMINATED
    }
}
