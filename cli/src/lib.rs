//! CoreTrace's commands.
#![forbid(unsafe_code)]

pub mod carried;
pub mod command;
pub mod shim;
