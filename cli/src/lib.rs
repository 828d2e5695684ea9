//! CoreTrace's commands.
#![forbid(unsafe_code)]

mod analysis;
mod checked_run;
pub mod command;
mod compat;
mod config;
pub mod embedded_assets;
mod load;
mod process;
mod recording;
mod server;
mod statuses;
mod tools;
mod user_cache;
