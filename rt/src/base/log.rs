//! Writes the runtime's messages, each in one piece, under the prefix that other tools look for.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::File;
use std::io::{Cursor, Write};
use std::os::unix::ffi::OsStrExt;
use std::panic::PanicHookInfo;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::settings;
use crate::sys::background::write_to_stderr;
use crate::sys::{output, process};

pub use super::settings::Level;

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
    write(Level::Error, |_| format!("ct: {message}\n"));
}

pub fn warning(message: impl Display) {
    write(Level::Warning, |_| format!("ct: {message}\n"));
}

pub fn debug(message: impl Display) {
    write(Level::Debug, |_| format!("ct: {message}\n"));
}

/// Allocates nothing, since the panic may have come from inside the private heap.
pub fn internal_error(panic: &PanicHookInfo) {
    let mut text = Cursor::new([0; 1024]);
    let id = process::id();
    // A message that does not fit is cut short.
    let _ = writeln!(
        text,
        "|{id}| ==ct== [ERROR] ct: internal error in CoreTrace, please report it: {panic}"
    );
    write_to_stderr(&text.get_ref()[..text.position() as usize]);
}

/// Writes one message, of which only the first line gets the prefix.
pub fn write(level: Level, render: impl FnOnce(Style) -> String) {
    if let Some(output) = Output::open(level) {
        output.write(&(prefix(level, output.style) + &render(output.style)));
    }
}

pub struct Output {
    file: Option<(File, PathBuf)>,
    pub style: Style,
}

impl Output {
    /// Opens the log, unless messages of this level are not wanted.
    pub fn open(level: Level) -> Option<Output> {
        let settings = settings::get();
        (level >= settings.log_level).then(|| {
            let file = settings.log_file.as_deref().and_then(open);
            let is_terminal = output::is_terminal(file.as_ref().map(|(file, _)| file));
            Output { file, style: Style { has_colour: !settings.no_colour && is_terminal } }
        })
    }

    /// What the file does not take goes to stderr.
    pub fn write(&self, text: &str) {
        if let Some((file, path)) = &self.file {
            match output::write_all(file, text.as_bytes()) {
                Ok(()) => return,
                Err(error) => complain_once(path, error.into()),
            }
        }
        write_to_stderr(text.as_bytes());
    }
}

fn colour_of(level: Level) -> Colour {
    match level {
        Level::Debug => Colour::Faint,
        Level::Info => Colour::Cyan,
        Level::Warning => Colour::Yellow,
        Level::Error => Colour::Red,
    }
}

pub fn prefix(level: Level, style: Style) -> String {
    format!(
        "|{}| ==ct== {} ",
        process::id(),
        style.paint(colour_of(level), format_args!("[{}]", level.name()))
    )
}

/// Opens the log file. Each message does so anew, since the program may have forked, or closed
/// descriptors that it does not know.
fn open(pattern: &Path) -> Option<(File, PathBuf)> {
    let path = path_for(pattern, process::id());
    let opened = File::options().create(true).append(true).open(&path);
    Some((opened.map_err(|error| complain_once(&path, error)).ok()?, path))
}

fn path_for(pattern: &Path, process: i32) -> PathBuf {
    let id = process.to_string();
    let mut parts = pattern.as_os_str().as_bytes().split(|&byte| byte == b'%');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        path.extend(
            part.strip_prefix(b"p").map_or([b"%", part], |rest| [id.as_bytes(), rest]).concat(),
        );
    }
    OsStr::from_bytes(&path).into()
}

fn complain_once(path: &Path, error: std::io::Error) {
    static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);
    if !HAS_COMPLAINED.swap(true, Relaxed) {
        let prefix = prefix(Level::Warning, Style { has_colour: false });
        let path = printable(&path.to_string_lossy());
        let text = format!("{prefix}ct: ignoring CT_LOG_FILE: cannot write {path}: {error}\n");
        write_to_stderr(text.as_bytes());
    }
}

/// Keeps a name or a source line from steering the terminal or starting a line of its own.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn only_the_process_id_changes_in_a_path(pattern in "[%pP/é .]{0,12}") {
            let path = path_for(pattern.as_ref(), 42);
            prop_assert_eq!(path.as_os_str(), &*pattern.replace("%p", "42"));
        }
    }
}
