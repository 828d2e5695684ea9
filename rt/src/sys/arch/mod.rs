//! What depends on the processor alone. A port adds its folder here, with the same items.
//!
//! This code may not know the operating system: it makes no system call and uses no C library.

#[cfg(target_arch = "x86_64")]
#[macro_use]
pub mod x86_64;

#[cfg(target_arch = "x86_64")]
pub use x86_64 as native;
