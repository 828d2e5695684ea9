//! Static rules for C and C++, over libclang. It produces findings, and renders nothing.
#![deny(unsafe_code)]

pub mod driver;
mod examine;
pub mod input;
mod project;
pub mod rules;
mod scope;

pub use scope::Globs;

/// The `tool` of every finding made here.
pub const TOOL: &str = "coretrace-rules";
