//! The lines that show a backtrace.

use super::symbolizer::{Backtrace, Frame};
use crate::base::log::{Colour, Style, printable};

/// The lines of a backtrace. A frame that repeats, as in a runaway recursion, is shown once with
/// its count.
pub fn frames(backtrace: &Backtrace, style: Style) -> Vec<String> {
    let mut number = 0;
    let line = |run: &[Frame]| {
        let function = printable(run[0].function.as_deref().unwrap_or("<unknown>"));
        let colour = if run[0].is_user_code { Colour::Cyan } else { Colour::Faint };
        let count = if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() };
        number += run.len();
        format!(
            "    #{} {function} {}{count}",
            number - run.len(),
            style.paint(colour, run[0].place())
        )
    };
    backtrace
        .0
        .chunk_by(|a, b| a.function == b.function && a.place() == b.place())
        .map(line)
        .collect()
}

/// The lines of a stored backtrace, with a hint if it is too short to reach the user's code.
pub fn recorded_frames(backtrace: &Backtrace, style: Style) -> Vec<String> {
    let mut lines = frames(backtrace, style);
    if !backtrace.0.iter().any(|frame| frame.is_user_code) {
        lines.push(
            "    (none of these is your code; a larger CT_STACK_DEPTH records more frames)"
                .to_owned(),
        );
    }
    lines
}
