//! CoreTrace's commands.
#![forbid(unsafe_code)]

pub mod command;
pub mod shim;
