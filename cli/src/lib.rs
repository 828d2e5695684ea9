//! CoreTrace's commands.
#![forbid(unsafe_code)]

pub mod shim;
