//! Everything that depends on the processor. A port adds its files here.

#[cfg(target_arch = "x86_64")]
#[macro_use]
mod x86_64;
#[cfg(target_arch = "x86_64")]
mod x86_64_abi;
#[cfg(target_arch = "x86_64")]
mod x86_64_threads;
#[cfg(target_arch = "x86_64")]
pub use {x86_64::*, x86_64_abi::*, x86_64_threads::*};

/// Where the program called the runtime from. Entry points pass it after their own arguments.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Caller {
    pub return_address: usize,
    pub frame_pointer: usize,
}

/// What a faulting instruction was doing with its address.
#[derive(Clone, Copy)]
pub enum Touch {
    Read,
    Write,
    Execute,
    Unknown,
}
