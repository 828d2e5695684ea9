//! Everything that depends on the processor. A port adds a file here.

#[cfg(target_arch = "x86_64")]
#[macro_use]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// Where the program called the runtime from. Entry points pass it after their own arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Caller {
    pub return_address: usize,
    pub frame_pointer: usize,
}
