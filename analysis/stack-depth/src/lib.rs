//! Worst-case stack use of C and C++, from what stock clang compiles.
//!
//! Each unit is compiled twice. Figures come from its object file, where inlining and tail calls
//! have happened. Findings about the source come from its bitcode before any optimization. Both
//! are reduced to `facts`, which are cached, linked across units, and then judged by the rules.
//! Unless the figures are asked for, `extent` first finds out which units need neither step.
#![forbid(unsafe_code)]

mod bitcode;
mod compile;
mod context;
mod depth;
mod extent;
mod facts;
mod link;
pub mod listing;
mod machine_code;
mod name;
mod program;
mod recursion;
pub mod rules;
mod selection;
mod source;
#[cfg(test)]
mod tests;

pub use compile::{Compiler, Fault, Runner, dependencies};
pub use context::Request;
pub use extent::Extent;
pub use program::{Analysis, Program};
pub use selection::Selection;

/// The `tool` of every finding made here.
pub const TOOL: &str = coretrace_analyzer::STACK_TOOL;
