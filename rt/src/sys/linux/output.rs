//! Writes to outputs that may be closed, full or gone. None of that is the program's fault.

use std::ffi::CStr;
use std::io::IoSlice;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, fcntl_getfl};
use rustix::io::{Errno, Result};
use rustix::stdio::stderr;

use super::{signal, thread};

/// An output that does not block gets this many pauses to take more.
const MOST_PAUSES: u32 = 2000;
const PAUSE: Duration = Duration::from_millis(1);

/// Whether nobody seems to be reading. Later messages then do not wait, until one gets through.
static IS_STALLED: AtomicBool = AtomicBool::new(false);

static STARTED_WITH_STDERR: AtomicBool = AtomicBool::new(true);

/// Notes whether the process has a stderr. Call it at start-up.
pub fn look_for_stderr() {
    STARTED_WITH_STDERR.store(rustix::io::fcntl_getfd(stderr()) != Err(Errno::BADF), Relaxed);
}

/// Whether descriptor 2 is meant for messages. In a program that started without a stderr,
/// descriptor 2 goes to the first file that it opens, unless it has since put a log there.
fn has_stderr() -> bool {
    STARTED_WITH_STDERR.load(Relaxed)
        || is_terminal(None)
        || fcntl_getfl(stderr()).is_ok_and(|flags| flags.contains(OFlags::APPEND))
}

pub fn write_to_stderr(bytes: &[u8]) {
    if has_stderr() {
        // There is nowhere else to tell of a failure.
        let _ = write_all(stderr(), bytes);
    }
}

/// Writes the bytes in one call, unless the kernel takes fewer.
pub fn write_all(output: impl AsFd, mut bytes: &[u8]) -> Result<()> {
    signal::without_write_signals(|| {
        let mut pauses = 0;
        while !bytes.is_empty() {
            match rustix::io::write(&output, bytes) {
                Ok(0) => return Err(Errno::IO),
                Ok(written) => {
                    (bytes, pauses) = (&bytes[written..], 0);
                    IS_STALLED.store(false, Relaxed);
                }
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) if !IS_STALLED.load(Relaxed) => {
                    thread::sleep(PAUSE);
                    pauses += 1;
                    IS_STALLED.store(pauses >= MOST_PAUSES, Relaxed);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    })
}

/// Whether this output, or else stderr, is a terminal.
pub fn is_terminal(output: Option<BorrowedFd>) -> bool {
    rustix::termios::isatty(output.unwrap_or(stderr()))
}

/// A descriptor that the program has named for our messages.
pub fn programs_descriptor(number: RawFd) -> Option<BorrowedFd<'static>> {
    // SAFETY: the program asked for it to be written to. If it has closed it, a write only fails.
    (number >= 0).then(|| unsafe { BorrowedFd::borrow_raw(number) })
}

/// An existing file that is open for appending. Using it allocates nothing.
pub struct Appender(OwnedFd);

impl Appender {
    pub fn open(path: &CStr) -> Result<Appender> {
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CLOEXEC;
        rustix::fs::open(path, flags, Mode::empty()).map(Appender)
    }

    /// Appends the parts in one write, so that no other process's comes between them.
    pub fn append<const N: usize>(&self, parts: [&[u8]; N]) -> Result<()> {
        signal::without_write_signals(|| rustix::io::writev(&self.0, &parts.map(IoSlice::new)))
            .map(drop)
    }
}
