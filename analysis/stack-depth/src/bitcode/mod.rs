//! Reads the part of an LLVM module that the analysis needs from its bitcode.
//!
//! Bitcode is read here, and not by LLVM, because the clang in use may have neither a plugin nor a
//! shared library. Unlike textual IR it is a stable format, and it is the same for every target.
//! An instruction that this reader does not know is an error, so that no finding is lost silently.

mod bitstream;
mod codes;
mod debug_info;
mod function;
mod ir;
mod module;
mod values;

pub use ir::{Function, Instruction, Module, Opcode, Value};
pub use module::read;
