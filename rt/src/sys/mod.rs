#[macro_use]
pub mod cpu;
mod linux;

pub use linux::*;
