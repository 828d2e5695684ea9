//! The bug matrix: expands the tables in `fixtures/runtime/matrix/` into programs, and runs them.

mod case;
mod program;
mod source;
pub mod table;

pub use case::Case;
pub use program::{Checker, Program, Verdict};

/// Relative to the workspace.
pub const FOLDER: &str = "fixtures/runtime/matrix";
