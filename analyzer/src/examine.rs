//! Parses one translation unit, and runs the rules that need no other.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::project::Facts;

#[derive(Serialize, Deserialize)]
pub struct Task {
    /// Absolute, without `.` or `..`.
    pub file: PathBuf,
    /// A whole clang command, with the compiler first and the file in it.
    pub command: Vec<String>,
    pub rule_ids: Vec<String>,
    pub header_filter: crate::scope::Globs,
    /// Also parse the function bodies of system headers.
    pub full_parse: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Examination {
    Done(Examined),
    /// The compiler's errors, each as clang prints it.
    DoesNotCompile(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub struct Examined {
    /// The source and every header.
    pub inputs: Vec<Input>,
    /// What stood between the quotes or brackets of each `#include`.
    pub include_names: Vec<String>,
    pub facts: Facts,
}

#[derive(Serialize, Deserialize)]
pub struct Input {
    /// Absolute, and otherwise as clang opened it.
    pub path: PathBuf,
    /// BLAKE3 of the bytes that were parsed.
    pub digest: [u8; 32],
    pub is_system: bool,
}

/// Loads the libclang that `LIBCLANG_PATH` names, and works from the current directory. It frees
/// nothing and can crash, so it belongs in a process of its own, on a thread with a large stack.
pub fn examine(_task: &Task) -> Result<Examination> {
    todo!()
}
