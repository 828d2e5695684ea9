//! Reads a command that a build recorded, for tools that want its flags and will not run it.

use std::ffi::OsString;
use std::path::Path;

use crate::clang_flags::{self, Value};
use crate::command_line::looks_like_flag;
use crate::response_file::Expansion;

#[derive(Debug, PartialEq, Eq)]
pub enum Argument {
    /// A flag, with the next word, if that is its value.
    Flag(String, Option<String>),
    /// A response file that cannot be read is one too, with its `@`.
    Input(String),
}

/// `words` follow the compiler's name. Response files are looked for from `directory`.
pub fn arguments(words: &[String], directory: &Path) -> Vec<Argument> {
    let expansion = Expansion::in_directory(words.iter().map(OsString::from), directory);
    let mut words = expansion.words.iter().map(|word| word.text.to_string_lossy().into_owned());
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        if word == "--" {
            arguments.extend(words.by_ref().map(Argument::Input));
        } else if !looks_like_flag(word.as_ref()) {
            arguments.push(Argument::Input(word));
        } else if let Some((_, Value::NextWord)) = clang_flags::recognise(word.as_ref()) {
            // One that lacks its value is left out, as it would swallow whatever came next.
            arguments.extend(words.next().map(|value| Argument::Flag(word, Some(value))));
        } else {
            arguments.push(Argument::Flag(word, None));
        }
    }
    arguments
}
