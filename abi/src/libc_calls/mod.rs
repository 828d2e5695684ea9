//! The one model of what C library functions do.
//!
//! | Column | Who reads it |
//! |---|---|
//! | [`Rule`]s | The plugin and the runtime, which check each call and leave the call itself alone |
//! | [`Capture`] | Auto-free, and the shipped model of escapes |
//! | [`Ownership`] | The shipped model of resources |
//! | [`BufferWrite`] | The shipped model of buffers |
//!
//! # Adding a function
//!
//! To have its calls checked, add a row at the end of `checked.rs`, its name to the manual's list,
//! and a sample call to `tests/e2e/tests/libc_rows/samples`.
//! The row gives its name, its [signature](Function::signature) and its rules:
//!
//! ```text
//! // ssize_t read(int fd, void *buffer, size_t size), and __read_chk(fd, buffer, size, object_size)
//! narrow("read", "l=iplS", &[Fill(1, 2, None)]).captures(Nothing).writes(1, 2),
//! ```
//!
//! The calls after the rules are optional, and `function.rs` lists them. Leaving one out is safe: the
//! analyses then assume that the function may do anything.
//!
//! A function that only the analyses need to know goes in `unchecked.rs`. When it gains rules, its
//! row moves to the end of `checked.rs`. `dist` writes the model files from both tables.

mod checked;
mod effects;
mod footprint;
mod function;
mod rule;
mod subjects;
mod symbol;
mod table;
mod unchecked;
mod words;
mod wrapping;

pub use effects::{BufferWrite, Capture, Ownership, Resource};
pub use footprint::{Count, Footprint, Requests, Span, When};
pub use function::Function;
pub use rule::{Argument, Rule};
pub use symbol::{Symbol, describe, find, for_each_symbol};
pub use table::{FUNCTIONS, row_of};
pub use wrapping::{DIRECT_CALL_TAG, Forwarding};

/// The rows of both tables.
pub fn all() -> impl Iterator<Item = &'static Function> {
    FUNCTIONS.iter().chain(unchecked::UNCHECKED)
}

/// Stands for the row of a call that the linker has bound to the program's own function.
pub const NO_ROW: usize = FUNCTIONS.len();

/// The plugin hands the runtime an array of words: these, then one for each argument.
pub mod slot {
    /// The fortified variant's `S` argument, or all ones for a plain call.
    pub const OBJECT_SIZE: usize = 0;
    /// Three words that the runtime carries from before the call to after it. The first is zero
    /// for a `Take` whose first hook was skipped.
    pub const SCRATCH: usize = 1;
    pub const FIRST_ARGUMENT: usize = 4;
}

#[cfg(test)]
mod tests;
