//! The registers of a thread that `ptrace` has stopped.

use std::ffi::c_int;
use std::mem::offset_of;

use super::context::system_call_at;
use crate::sys::cpu::Peek;

/// A thread as `ptrace` shows it.
#[repr(C)]
pub struct Traced {
    general: libc::user_regs_struct,
    vectors: [u128; 32],
    thread_pointer: usize,
}

impl Traced {
    const THREAD_POINTER_SET: c_int = 0x401;

    /// The register sets that fill it, each with the offset and the size of its part.
    pub const PARTS: [(c_int, usize, usize); 3] = [
        (libc::NT_PRSTATUS, offset_of!(Traced, general), size_of::<libc::user_regs_struct>()),
        (libc::NT_PRFPREG, offset_of!(Traced, vectors), size_of::<[u128; 32]>()),
        (Traced::THREAD_POINTER_SET, offset_of!(Traced, thread_pointer), size_of::<usize>()),
    ];

    pub fn thread_pointer(&self) -> usize {
        self.thread_pointer
    }

    pub fn lowest_live_address(&self) -> usize {
        self.general.sp as usize
    }

    pub fn system_call<Memory: Peek>(&self) -> Option<usize> {
        system_call_at::<Memory>(self.general.pc as usize)
    }
}
