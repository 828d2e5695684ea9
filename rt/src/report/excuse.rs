//! Tells `coretrace run` why this process gives up, or cannot use the journal.
//!
//! It allocates and maps nothing, and needs no settings: memory may be what is lacking, and the
//! loader may still be relocating.

use std::ffi::CStr;
use std::io::IoSlice;

use coretrace_abi::journal::{EXCUSES_SUFFIX, VARIABLE};
use rustix::fs::{CWD, Mode, OFlags, open, readlinkat_raw};

use crate::os::{process, signal};

type PathBuffer = [u8; libc::PATH_MAX as usize];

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

/// From the environment that the process started with.
fn path(buffer: &mut PathBuffer) -> Option<&CStr> {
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
    let path = bytes.take_while(|&byte| byte != 0).chain(EXCUSES_SUFFIX.bytes());
    buffer.iter_mut().zip(path).for_each(|(cell, byte)| *cell = byte);
    CStr::from_bytes_until_nul(buffer).ok()
}
