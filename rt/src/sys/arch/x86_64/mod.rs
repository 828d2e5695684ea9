//! The x86-64 processor, under the System V calling convention and ELF.

#[macro_use]
mod stubs;
#[macro_use]
mod first_look;
#[macro_use]
mod outlined;
#[macro_use]
mod symbols;
#[macro_use]
mod tls;

mod call;
mod catch;
pub mod decode;
mod instructions;
mod registers;
mod state;
pub mod strings;
mod va_list;
pub mod wrappers;

pub use call::*;
pub use catch::call_catching;
pub use instructions::*;
pub use registers::*;
pub use state::*;
pub use tls::*;
pub use va_list::VaList;

#[cfg(target_feature = "avx")]
compile_error!("build the runtime for plain x86-64: its slow paths save only the SSE registers");
