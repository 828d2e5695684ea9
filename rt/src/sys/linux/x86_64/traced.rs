//! The registers of a thread that `ptrace` has stopped.

use std::ffi::c_int;
use std::mem::offset_of;

use crate::sys::cpu::{Peek, RED_ZONE};

/// A thread as `ptrace` shows it.
#[repr(C)]
pub struct Traced {
    general: libc::user_regs_struct,
    vector: libc::user_fpregs_struct,
}

impl Traced {
    /// The register sets that fill it, each with the offset and the size of its part.
    pub const PARTS: [(c_int, usize, usize); 2] = [
        (libc::NT_PRSTATUS, offset_of!(Traced, general), size_of::<libc::user_regs_struct>()),
        (libc::NT_PRFPREG, offset_of!(Traced, vector), size_of::<libc::user_fpregs_struct>()),
    ];

    pub fn thread_pointer(&self) -> usize {
        self.general.fs_base as usize
    }

    pub fn lowest_live_address(&self) -> usize {
        (self.general.rsp as usize).saturating_sub(RED_ZONE)
    }

    pub fn system_call<Memory: Peek>(&self) -> Option<usize> {
        (self.general.orig_rax as i64 >= 0).then_some(self.general.rip as usize)
    }
}
