//! The registers of a thread that `ptrace` has stopped.

use std::ffi::c_uint;
use std::mem::offset_of;

use crate::sys::cpu::RED_ZONE;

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

    pub fn thread_pointer(&self) -> usize {
        self.general.fs_base as usize
    }

    pub fn lowest_live_address(&self) -> usize {
        (self.general.rsp as usize).saturating_sub(RED_ZONE)
    }

    pub fn system_call(&self) -> Option<usize> {
        (self.general.orig_rax as i64 >= 0).then_some(self.general.rip as usize)
    }

    pub fn registers(&self) -> Vec<usize> {
        const WORDS: usize = size_of::<Traced>() / size_of::<usize>();
        // SAFETY: both parts are made of aligned words, with no padding.
        unsafe { &*std::ptr::from_ref(self).cast::<[usize; WORDS]>() }.to_vec()
    }
}
