//! Writes the runtime's messages, each in one piece, under the prefix that other tools look for.

mod destination;

use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::fs::File;
use std::io::{Cursor, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::panic::PanicHookInfo;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::settings::{self, Layout};
use crate::sys::background::write_to_stderr;
use crate::sys::{file, output, process};

pub use super::settings::Level;
pub use destination::{Destination, forget_choice, set_descriptor, set_path};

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
    pub const PLAIN: Style = Style { has_colour: false };

    pub fn paint(self, colour: Colour, text: impl Display) -> String {
        if self.has_colour {
            format!("\x1b[{}m{text}\x1b[0m", colour as u8)
        } else {
            text.to_string()
        }
    }
}

pub fn error(message: impl Display) {
    write_line(Level::Error, message);
}

pub fn warning(message: impl Display) {
    write_line(Level::Warning, message);
}

pub fn info(message: impl Display) {
    write_line(Level::Info, message);
}

pub fn debug(message: impl Display) {
    write_line(Level::Debug, message);
}

fn write_line(level: Level, message: impl Display) {
    write(level, |_| format!("{}: {message}\n", own_name()));
}

fn own_name() -> &'static str {
    if settings::get().layout == Layout::Original { "ct" } else { "CoreTrace" }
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

/// Writes a report, or a part of one, that brings its own prefixes. The program gets the text too, so
/// call it with no lock held.
pub fn write_report(render: impl FnOnce(Style) -> String) {
    if let Some(output) = Output::open(Level::Error) {
        output.write_report(&render(output.style));
    }
}

/// Writes a line that tools know from the sanitizers, as [`write_report`] does. `render` gets the name of
/// the one that we stand in for.
pub fn write_as_sanitizer(render: impl FnOnce(&str) -> String) {
    let tool = settings::get().layout.tool_name();
    write_report(|_| format!("{}{}\n", process_prefix(), render(tool)));
}

pub struct Output {
    destination: Destination,
    file: Option<File>,
    pub style: Style,
}

impl Output {
    /// Opens the log, unless messages of this level are not wanted. Each message does so anew, since
    /// the program may have forked, or closed descriptors that it does not know.
    pub fn open(level: Level) -> Option<Output> {
        let settings = settings::get();
        (level >= settings.log_level).then(|| {
            let destination = Destination::current();
            let mut opened =
                Output { file: open_file(&destination), destination, style: Style::PLAIN };
            let suits_colour = || !settings.no_colour && output::is_terminal(opened.descriptor());
            opened.style.has_colour = settings.colour.unwrap_or_else(suits_colour);
            opened
        })
    }

    /// There is none for stderr.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self.destination {
            Destination::Descriptor(number) => output::programs_descriptor(number),
            _ => self.file.as_ref().map(File::as_fd),
        }
    }

    /// Like [`Output::write`], and the program's `__sanitizer_on_print` gets the text too. Other messages
    /// pass that by, since they may come from inside `malloc`, or tell of that function's own calls.
    pub fn write_report(&self, text: &str) {
        type Listener = extern "C" fn(*const c_char);
        self.write(text);
        // SAFETY: that is the function's signature.
        let listener = unsafe { optional_function!("__sanitizer_on_print" => Listener) };
        if let Some(listener) = listener.filter(|_| !text.is_empty()) {
            listener(CString::new(text).unwrap_or_default().as_ptr());
        }
    }

    /// What the destination does not take goes to stderr.
    pub fn write(&self, text: &str) {
        if let Some(descriptor) = self.descriptor() {
            match output::write_all(descriptor, text.as_bytes()) {
                Ok(()) => return,
                Err(error) => complain_once(&self.destination, error.into()),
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
    let paint = |label: &str| style.paint(colour_of(level), label);
    match (settings::get().layout, level) {
        (Layout::Original, _) => {
            format!("|{}| ==ct== {} ", process::id(), paint(&format!("[{}]", level.name())))
        }
        (_, Level::Error) => format!("{}{} ", process_prefix(), paint("ERROR:")),
        (_, Level::Warning) => format!("{}{} ", process_prefix(), paint("WARNING:")),
        (_, Level::Info | Level::Debug) => process_prefix(),
    }
}

/// `==PID==`, with which a sanitizer starts its own lines.
pub fn process_prefix() -> String {
    format!("=={}==", process::id())
}

fn open_file(destination: &Destination) -> Option<File> {
    let path = destination.path()?;
    if let Destination::ProcessFile(_) = destination {
        file::make_folders_for(path);
    }
    let opened = File::options().create(true).append(true).open(path);
    opened.map_err(|error| complain_once(destination, error)).ok()
}

fn complain_once(destination: &Destination, error: std::io::Error) {
    static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);
    let (setting, place) = match destination {
        Destination::LogFile(path) => ("CT_LOG_FILE", path.display().to_string()),
        Destination::ProcessFile(path) => ("log_path", path.display().to_string()),
        Destination::Descriptor(number) => ("the log's descriptor", format!("to {number}")),
        Destination::Stderr => return,
    };
    if !HAS_COMPLAINED.swap(true, Relaxed) {
        let (prefix, name) = (prefix(Level::Warning, Style::PLAIN), own_name());
        let place = printable(&place);
        let text = format!("{prefix}{name}: ignoring {setting}: cannot write {place}: {error}\n");
        write_to_stderr(text.as_bytes());
    }
}

/// Keeps a name or a source line from steering the terminal or starting a line of its own.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}
