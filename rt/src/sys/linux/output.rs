//! Writes to outputs that may be closed, full or gone. None of that is the program's fault.

use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Errno, Result};
use rustix::stdio::stderr;

use super::{signal, thread};

/// An output that does not block gets this many pauses to take more.
const MOST_PAUSES: u32 = 2000;
const PAUSE: Duration = Duration::from_millis(1);

/// Nobody seems to be reading, so later messages do not wait until one gets through.
static IS_STALLED: AtomicBool = AtomicBool::new(false);

static STARTED_WITH_STDERR: AtomicBool = AtomicBool::new(true);

/// Call at start-up.
pub fn look_for_stderr() {
    STARTED_WITH_STDERR.store(rustix::io::fcntl_getfd(stderr()) != Err(Errno::BADF), Relaxed);
}

/// In a program that started without one, descriptor 2 goes to the first file that it opens, unless
/// it has since put a log there.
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

/// In one write, unless the kernel takes less.
pub fn write_all(output: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<()> {
    signal::writing_quietly(|| {
        let mut pauses = 0;
        while !bytes.is_empty() {
            match rustix::io::write(output, bytes) {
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

/// Of this output, or else of stderr.
pub fn is_terminal(output: Option<BorrowedFd<'_>>) -> bool {
    rustix::termios::isatty(output.unwrap_or(stderr()))
}
