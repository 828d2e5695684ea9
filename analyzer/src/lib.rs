//! Static rules for C and C++, over libclang. It produces findings, and renders nothing.
#![deny(unsafe_code)]

pub mod driver;
mod examine;
mod flow;
pub mod input;
mod libclang;
mod locks;
mod lower;
mod project;
pub mod rules;
mod scope;
mod tree;

pub use scope::Globs;

/// The `tool` of every finding made here.
pub const TOOL: &str = "coretrace-rules";
