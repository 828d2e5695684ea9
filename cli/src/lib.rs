//! CoreTrace's commands.
#![forbid(unsafe_code)]

pub mod carried;
pub mod command;
mod recording;
pub mod shim;
