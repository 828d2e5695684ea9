//! Writes the lines of a text trace.

use super::names;
use crate::base::log::{self, Level};

/// Each line gets the prefix. The lock keeps them together even on a pipe that is full.
/// Call inside [`crate::sys::transparency::unnoticed`].
#[cold]
pub fn print(level: Level, lines: &str) {
    let Some(output) = log::Output::open(level) else { return };
    let prefix = log::prefix(level, output.style);
    let text: String = lines.lines().flat_map(|line| [&prefix, line, "\n"]).collect();
    names::lock().holding(|| output.write(&text));
}
