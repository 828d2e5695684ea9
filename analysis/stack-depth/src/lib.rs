//! Worst-case stack use of C and C++, from what stock clang compiles.
//!
//! Each unit is seen twice. Figures come from its machine code, where inlining and tail calls have
//! happened. Findings about the source come from its IR before any optimization.
#![forbid(unsafe_code)]

mod compile;
mod depth;
mod facts;
mod link;
pub mod listing;
mod name;
mod program;
mod recursion;
pub mod rules;
mod selection;

pub use compile::{Compiler, Fault, Runner, dependencies};
pub use program::{Analysis, Program, Request};
pub use selection::Selection;

/// The `tool` of every finding made here.
pub const TOOL: &str = coretrace_analyzer::STACK_TOOL;
