//! Makes the first fatal report the only one: other threads wait for its thread to end the process.

use std::time::{Duration, Instant};

use crate::sys::{process, thread};

/// A program can survive its `abort` by a jump from the handler, so nobody waits longer than this.
const TIME_TO_DIE: Duration = Duration::from_secs(3);

struct Holder {
    process: i32,
    thread: i32,
    since: Instant,
}

pub struct FatalLatch(Option<Holder>);

impl FatalLatch {
    pub const OPEN: FatalLatch = FatalLatch(None);

    /// Notes that the calling thread has just made a fatal report.
    pub fn close(&mut self) {
        self.0 =
            Some(Holder { process: process::id(), thread: thread::id(), since: Instant::now() });
    }

    /// How long the calling thread must still wait for another one to end the process.
    pub fn time_to_wait(&self) -> Option<Duration> {
        let holder = self.0.as_ref()?;
        let is_other = holder.process == process::id() && holder.thread != thread::id();
        TIME_TO_DIE.checked_sub(holder.since.elapsed()).filter(|_| is_other)
    }
}
