//! Static rules for C and C++, over libclang. It produces findings, and renders nothing.
#![deny(unsafe_code)]

pub mod driver;
mod examine;
pub mod fixes;
mod flow;
mod footprint;
mod globs;
mod headers;
pub mod input;
mod libclang;
mod link;
mod locks;
mod lower;
mod memory;
mod models;
mod project;
pub mod rules;
mod scope;
mod tree;

pub use footprint::{Footprint, Footprints};
pub use globs::Globs;
pub use headers::{FETCHED, Headers, OwnHeaders};
pub use models::{Models, Subject};
pub use scope::Scope;

/// The `tool` of the findings of the rules that model files drive.
pub const STACK_TOOL: &str = "ctrace_stack_analyzer";

/// The `tool` of the findings of all other rules.
pub const TOOL: &str = "coretrace-rules";
