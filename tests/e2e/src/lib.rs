//! Builds and runs programs with an installed prefix, for the tests in this crate.
#![forbid(unsafe_code)]

pub mod boxes;
pub mod differential;
pub mod directives;
pub mod fixture;
pub mod folders;
pub mod ir_fixture;
pub mod machine;
pub mod matrix;
pub mod project;
pub mod report;
pub mod run;
mod shell;
pub mod status;
pub mod terminal;
pub mod toolchain;
