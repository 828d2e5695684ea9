//! The runtime's own files: its logs, and those through which it talks to the `coretrace` command.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use rustix::fs::{CWD, FlockOperation, Mode, flock, mkdir, readlinkat_raw};
use rustix::io::{Errno, Result, retry_on_intr};

use super::memory;

/// A path, with its terminator, has at most this many bytes.
pub const LONGEST_PATH: usize = libc::PATH_MAX as usize;
pub const NOT_FOUND: Errno = Errno::NOENT;

pub type PathBuffer = [u8; LONGEST_PATH];

/// Reads a symbolic link into the start of `buffer`. It allocates nothing.
pub fn read_link<'a>(link: &CStr, buffer: &'a mut PathBuffer) -> Result<&'a Path> {
    let length = readlinkat_raw(CWD, link, &mut buffer[..])?;
    Ok(Path::new(OsStr::from_bytes(&buffer[..length])))
}

/// Makes the missing folders of a file's path. A failure shows when the file is opened.
pub fn make_folders_for(file: &Path) {
    let folders: Vec<_> = file.ancestors().skip(1).collect();
    for &folder in folders.iter().rev() {
        let _ = mkdir(folder, Mode::from_raw_mode(0o755));
    }
}

/// Maps a whole file for good, shared with other processes. The mapping keeps a shared lock on the
/// file, which tells the command that a process may still write to it.
pub fn map_shared(path: &Path) -> io::Result<&'static [AtomicU64]> {
    let file = File::options().read(true).write(true).open(path)?;
    // The command tries the lock to see whether we are there, which holds us up for an instant.
    retry_on_intr(|| flock(&file, FlockOperation::LockShared))?;
    Ok(memory::share(&file, file.metadata()?.len() as usize)?)
}
