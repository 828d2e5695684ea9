//! CoreTrace's commands.
#![forbid(unsafe_code)]

mod analysis;
pub mod carried;
mod checked_run;
pub mod command;
mod config;
mod process;
mod recording;
mod server;
pub mod shim;
mod statuses;
mod tools;
mod user_cache;
