//! clang's command line in, clang's command line out.
//!
//! [`plan`] reads the arguments, takes out CoreTrace's own flags, chooses a clang and adds what
//! checking needs. It compiles nothing: the caller decides how to run the [`Invocation`].
#![forbid(unsafe_code)]

mod asan_flags;
mod clang;
mod clang_flags;
pub mod command;
mod command_line;
mod compile_flags;
pub mod compiler_cache;
mod cxx_objects;
mod driver;
pub mod embed;
mod environment;
mod error;
pub mod help;
mod invocation;
mod job;
mod link_flags;
mod linked_objects;
pub mod llvm;
pub mod module_scan;
mod own_flags;
pub mod plain_abi;
pub mod recorded;
mod response_file;
mod sanitizers;
pub mod standalone;
pub mod survey;

pub use coretrace_abi::language::Language;
pub use driver::Driver;
pub use environment::{CLANG as CLANG_VARIABLE, Environment};
pub use error::Error;
pub use invocation::{Action, Invocation, plan};
