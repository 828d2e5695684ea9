//! Makes, reads and exports the file that [`coretrace_abi::recording`] lays out.
//!
//! Its writers may have been killed in mid-event, so the reader skips what does not hold together.
//! It keeps one chunk for each running thread in memory, and the exports keep nothing for each
//! event.

mod call_stack;
mod file;
pub mod flame;
mod merge;
mod session;
mod stream;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod timeline;

use std::io;

use coretrace_abi::tracing::Returned;

pub use file::Recording;
pub use merge::{Order, replay};
pub use session::Session;

trait Visitor: FnMut(&TraceEvent) -> io::Result<()> {}

impl<F: FnMut(&TraceEvent) -> io::Result<()>> Visitor for F {}

/// A position in [`Recording::names`].
pub type Name = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread {
    pub process: u32,
    pub id: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct TraceEvent {
    pub thread: Thread,
    /// The time is in nanoseconds from the first event that was kept.
    pub time: u64,
    pub kind: EventKind,
}

/// Each `Enter` has its `Exit`, even if the recording lacks one of the two.
#[derive(Clone, Copy, Debug)]
pub enum EventKind {
    Enter {
        function: Name,
        /// This is false for a call that began before a fork, or among events that were
        /// overwritten.
        is_new: bool,
    },
    Exit {
        function: Name,
        /// This is `None` if the thread's events end inside the call.
        returned: Option<Returned>,
        /// This is zero inside another call of the same function, which counts the time already.
        total_time: u64,
        self_time: u64,
    },
    Allocate(Block),
    Release(Block),
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub site: Name,
    pub size: u64,
}
