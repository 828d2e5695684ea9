//! Tells `coretrace run` why this process gives up, or cannot use the journal.
//!
//! It allocates and maps nothing, and needs no settings: memory may be what is lacking, and the
//! loader may still be relocating.

use std::ffi::CStr;
use std::io::{IoSlice, Write};

use coretrace_abi::journal::{EXCUSES_SUFFIX, Locator, NAME_PREFIX, VARIABLE};
use rustix::fs::{CWD, Mode, OFlags, open, readlinkat_raw};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::sys::{process, signal};

pub type PathBuffer = [u8; libc::PATH_MAX as usize];

#[cold]
pub fn leave(reason: &str) {
    _ = try_to_leave(reason);
}

fn try_to_leave(reason: &str) -> Option<()> {
    if process::is_privileged() {
        return None;
    }
    let mut buffer = [0; size_of::<PathBuffer>()];
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CLOEXEC;
    let file = open(path(&mut buffer)?, flags, Mode::empty()).ok()?;
    let length = readlinkat_raw(CWD, c"/proc/thread-self/exe", &mut buffer[..]).unwrap_or(0);
    let parts = [&buffer[..length], b"\0", reason.as_bytes(), b"\0"];
    signal::writing_quietly(|| rustix::io::writev(file, &parts.map(IoSlice::new))).ok().map(drop)
}

fn path(buffer: &mut PathBuffer) -> Option<&CStr> {
    let length = from_environment(buffer).or_else(|| Some(locate_journal(buffer)?.ok()?.len()))?;
    let end = length + EXCUSES_SUFFIX.len();
    buffer.get_mut(length..end)?.copy_from_slice(EXCUSES_SUFFIX.as_bytes());
    *buffer.get_mut(end)? = 0;
    CStr::from_bytes_until_nul(buffer).ok()
}

/// Copies the journal's path from the environment that the process started with, and gives its length.
fn from_environment(buffer: &mut PathBuffer) -> Option<usize> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    let environment = open(c"/proc/thread-self/environ", flags, Mode::empty()).ok()?;
    let mut bytes = std::iter::from_fn(|| {
        let mut byte = [0];
        (rustix::io::read(&environment, &mut byte[..]) == Ok(1)).then_some(byte[0])
    })
    .peekable();
    while !VARIABLE.bytes().chain(*b"=").all(|wanted| bytes.next_if_eq(&wanted).is_some()) {
        bytes.find(|&byte| byte == 0)?;
    }
    let path = bytes.take_while(|&byte| byte != 0);
    Some(buffer.iter_mut().zip(path).map(|(cell, byte)| *cell = byte).count())
}

/// The path of the journal of a command above this process, if there is such a command.
pub fn locate_journal(buffer: &mut PathBuffer) -> Option<rustix::io::Result<&[u8]>> {
    let limit = getrlimit(Resource::Locks).current.filter(|_| !process::is_privileged())?;
    let mut link = [0; 64];
    write!(&mut link[..], "{}", Locator::from_limit(limit)?).ok()?;
    let length = readlinkat_raw(CWD, CStr::from_bytes_until_nul(&link).ok()?, &mut buffer[..]);
    Some(length.map(|length| &buffer[..length]).and_then(|path| {
        // In another namespace, the same numbers lead to some other file.
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        name.starts_with(NAME_PREFIX.as_bytes()).then_some(path).ok_or(Errno::NOENT)
    }))
}
