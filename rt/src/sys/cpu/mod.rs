//! Everything that depends on the processor. A port adds its files here.

#[cfg(target_arch = "x86_64")]
#[macro_use]
mod x86_64;
#[cfg(target_arch = "x86_64")]
mod x86_64_abi;
#[cfg(target_arch = "x86_64")]
#[macro_use]
mod x86_64_imports;
#[cfg(target_arch = "x86_64")]
#[path = "x86_64_strings.rs"]
pub mod strings;
#[cfg(target_arch = "x86_64")]
mod x86_64_registers;
#[cfg(target_arch = "x86_64")]
#[macro_use]
mod x86_64_seccomp;
#[cfg(target_arch = "x86_64")]
mod x86_64_threads;
#[cfg(target_arch = "x86_64")]
pub use {
    x86_64::*, x86_64_abi::*, x86_64_imports::*, x86_64_registers::*, x86_64_seccomp::*,
    x86_64_threads::*,
};

/// Where the program called the runtime from. Entry points pass it after their own arguments.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Caller {
    pub return_address: usize,
    pub frame_pointer: usize,
}

/// The same for a call that has not yet returned, with the stack pointer that unwind tables need.
/// Only entry points make one, and it must not be kept after they return.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LiveCall {
    return_address: *const usize,
    frame_pointer: usize,
}

impl LiveCall {
    #[inline(always)]
    pub fn caller(self) -> Caller {
        // SAFETY: see the type's documentation.
        let return_address = unsafe { *self.return_address };
        Caller { return_address, frame_pointer: self.frame_pointer }
    }

    /// As it will be once the call has returned.
    #[inline(always)]
    pub fn stack_pointer(self) -> usize {
        self.return_address as usize + size_of::<usize>()
    }
}

/// What a faulting instruction was doing with its address.
#[derive(Clone, Copy)]
pub enum Touch {
    Read,
    Write,
    Execute,
    Unknown,
}
