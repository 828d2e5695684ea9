//! The x86-64 processor, under the System V calling convention and ELF.

#[macro_use]
mod first_look;
#[macro_use]
mod outlined;
#[macro_use]
mod snippets;
#[macro_use]
mod symbols;

pub mod decode;
pub mod dwarf;
mod instructions;
mod state;
pub mod strings;
mod tls;
mod va_list;

pub use instructions::*;
pub(super) use snippets::CLEARING_LENGTH;
pub use state::*;
pub use tls::*;
pub use va_list::VaList;

/// A function that calls no other may keep data this far below its stack pointer.
pub const RED_ZONE: usize = 128;
/// Whether each call overwrites the place where an earlier one from the same function left its return
/// address.
pub const CALLS_SHARE_RETURN_SLOT: bool = true;
pub const FRAME_RECORD_ALIGNMENT: usize = 16;

#[cfg(target_feature = "avx")]
compile_error!("build the runtime for plain x86-64: its slow paths save only the SSE registers");
