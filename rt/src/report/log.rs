//! Writes the runtime's messages, each in one piece, under the prefix that other tools look for.

use std::fmt::Display;

use crate::os::process;
use crate::settings;

/// Whether to use a terminal's colours.
#[derive(Clone, Copy)]
pub struct Style {
    has_colour: bool,
}

#[derive(Clone, Copy)]
pub enum Colour {
    Bold = 1,
    Faint = 2,
    Red = 31,
    Yellow = 33,
    Cyan = 36,
}

impl Style {
    pub fn paint(self, colour: Colour, text: impl Display) -> String {
        if self.has_colour {
            format!("\x1b[{}m{text}\x1b[0m", colour as u8)
        } else {
            text.to_string()
        }
    }
}

pub fn error(message: impl Display) {
    report(|_| format!("ct: {message}\n"));
}

pub fn warning(message: impl Display) {
    write("WARN", Colour::Yellow, |_| format!("ct: {message}\n"));
}

/// Writes an error of several lines, of which only the first gets the prefix.
pub fn report(render: impl FnOnce(Style) -> String) {
    write("ERROR", Colour::Red, render);
}

fn write(level: &str, colour: Colour, render: impl FnOnce(Style) -> String) {
    let output = process::stderr();
    let style = Style { has_colour: !settings::get().no_colour && process::is_terminal(output) };
    let level = style.paint(colour, format_args!("[{level}]"));
    let text = format!("|{}| ==ct== {level} {}", process::id(), render(style));
    process::write_all(output, text.as_bytes());
}

/// Keeps a name or a source line from steering the terminal or starting a line of its own.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}
