//! Tells `coretrace run` why this process gives up, or cannot use the journal.
//!
//! It allocates and maps nothing, and needs no settings: memory may be what is lacking, and the
//! loader may still be relocating.

use std::ffi::CStr;
use std::io::Write;
use std::path::Path;

use coretrace_abi::journal::{FAILURE_NOTES_SUFFIX, Locator, NAME_PREFIX, VARIABLE};

use crate::sys::file::{self, LONGEST_PATH, PathBuffer};
use crate::sys::output::Appender;
use crate::sys::{self, process};

/// Appends the program's path and the reason to the file of notes beside the journal.
#[cold]
pub fn leave(reason: &str) {
    if process::is_privileged() {
        return;
    }
    let mut buffer = [0; LONGEST_PATH];
    let Some(Ok(notes)) = notes_path(&mut buffer).map(Appender::open) else { return };
    let program = process::executable_path(&mut buffer).as_os_str().as_encoded_bytes();
    // There is nowhere else to tell of a failure.
    let _ = notes.append([program, b"\0", reason.as_bytes(), b"\0"]);
}

fn notes_path(buffer: &mut PathBuffer) -> Option<&CStr> {
    let length = match process::initial_variable(VARIABLE, buffer) {
        Some(length) => length,
        None => locate_journal(buffer)?.ok()?.as_os_str().len(),
    };
    let end = length + FAILURE_NOTES_SUFFIX.len();
    buffer.get_mut(length..end)?.copy_from_slice(FAILURE_NOTES_SUFFIX.as_bytes());
    *buffer.get_mut(end)? = 0;
    CStr::from_bytes_until_nul(buffer).ok()
}

/// The path of the journal of a command above this process, if there is such a command.
pub fn locate_journal(buffer: &mut PathBuffer) -> Option<sys::Result<&Path>> {
    let tag = process::inherited_tag().filter(|_| !process::is_privileged())?;
    let mut link = [0; 64];
    write!(&mut link[..], "{}", Locator::from_limit(tag)?).ok()?;
    let target = file::read_link(CStr::from_bytes_until_nul(&link).ok()?, buffer);
    // In another namespace, the same numbers lead to some other file.
    Some(target.and_then(|path| if is_journal(path) { Ok(path) } else { Err(file::NOT_FOUND) }))
}

fn is_journal(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(NAME_PREFIX.as_bytes()))
}
