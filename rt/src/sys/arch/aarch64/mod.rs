//! The AArch64 processor, under its standard calling convention and ELF.
//!
//! Rust's code has no landing pads for branch target identification, so the runtime's pages are never
//! guarded, and the code here needs none either.

#[macro_use]
mod snippets;

#[macro_use]
mod outlined;
#[macro_use]
mod slow_paths;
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

/// No function keeps data below its stack pointer.
pub const RED_ZONE: usize = 0;
/// A record may follow an odd number of saved floating-point registers.
pub const FRAME_RECORD_ALIGNMENT: usize = 8;
/// Each function chooses where it saves its return address, so a later call may leave that place alone.
pub const CALLS_SHARE_RETURN_SLOT: bool = false;
