//! Why a scan could not be made.

use std::fmt;
use std::time::Duration;

use crate::sys;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    NotStopped { thread: i32, stop_timeout: Duration },
    OverBudget,
    System(sys::Error),
    InsideRuntime,
    DuringExec,
    UnknownChild,
    Sandboxed,
}

impl From<sys::Error> for Failure {
    fn from(error: sys::Error) -> Failure {
        Failure::System(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::NotStopped { thread, stop_timeout } => write!(
                f,
                "thread {thread} could not be stopped in {stop_timeout:?}; it is stuck in the kernel, or blocks signal 33"
            ),
            Failure::OverBudget => f.write_str("the scan ran over CT_AUTOFREE_SCAN_BUDGET_MS"),
            Failure::System(error) => {
                write!(f, "it needs this process's /proc and a free file descriptor: {error}")
            }
            Failure::InsideRuntime => f.write_str("a signal handler interrupted the allocator"),
            Failure::DuringExec => f.write_str("another thread is calling exec"),
            Failure::Sandboxed => f.write_str(
                "the program's seccomp filter may forbid it; install that by `prctl` or `syscall`",
            ),
            Failure::UnknownChild => f.write_str("this child was not made by the C library's fork"),
        }
    }
}
