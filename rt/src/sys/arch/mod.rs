//! What depends on the processor alone. A port adds its folder here, with the same items. The files
//! beside the folders hold what is the same for all.
//!
//! This code may not know the operating system: it makes no system call and uses no C library.

#[macro_use]
mod stubs;
#[macro_use]
mod symbols;
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
#[macro_use]
mod native;

mod call;
mod catch;
mod hints;
mod registers;
#[cfg(test)]
mod tests;
pub mod wrappers;

pub use call::*;
pub use catch::call_catching;
pub use hints::*;
pub use native::*;
pub use registers::Registers;

/// Reads memory that may not be mapped. It allocates nothing, since a signal handler uses it.
pub trait Peek {
    fn bytes<const N: usize>(address: usize) -> Option<[u8; N]>;
}
