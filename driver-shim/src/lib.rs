//! clang's command line in, clang's command line out.
//!
//! [`plan`] reads the arguments, takes out CoreTrace's own flags, chooses a clang and adds what
//! checking needs. It compiles nothing: the caller decides how to run the [`Invocation`].
#![forbid(unsafe_code)]

mod clang;
mod clang_flags;
mod command_line;
mod compile_flags;
mod compiler_cache;
mod cxx_objects;
pub mod embed;
mod environment;
mod error;
pub mod help;
mod invocation;
mod job;
mod language;
mod link_flags;
mod own_flags;
pub mod plain_abi;
pub mod recorded;
mod response_file;
pub mod standalone;
pub mod survey;

pub use environment::{CLANG as CLANG_VARIABLE, Environment};
pub use error::Error;
pub use invocation::{Action, Invocation, plan};
pub use language::Language;

/// Which of clang's two personalities a command has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// Like `clang`.
    C,
    /// Like `clang++`: C files are compiled as C++, and the C++ library is linked.
    Cxx,
}

impl Driver {
    pub fn command_name(self) -> &'static str {
        match self {
            Driver::C => "coretrace-cc",
            Driver::Cxx => "coretrace-cxx",
        }
    }
}
