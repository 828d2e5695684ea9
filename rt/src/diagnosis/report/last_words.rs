//! Makes the first fatal report the only one: other threads wait for its thread to end the process.

use std::time::{Duration, Instant};

use crate::sys::{process, thread};

/// A program can survive its `abort` by a jump from the handler, so nobody waits longer than this.
const TIME_TO_DIE: Duration = Duration::from_secs(3);

struct Speaker {
    process: i32,
    thread: i32,
    ended: Instant,
}

pub struct LastWords(Option<Speaker>);

impl LastWords {
    pub const NONE: LastWords = LastWords(None);

    pub fn just_spoken() -> LastWords {
        let (process, thread) = (process::id(), thread::id());
        LastWords(Some(Speaker { process, thread, ended: Instant::now() }))
    }

    /// For the calling thread.
    pub fn time_to_wait(&self) -> Option<Duration> {
        let speaker = self.0.as_ref()?;
        let is_other = speaker.process == process::id() && speaker.thread != thread::id();
        TIME_TO_DIE.checked_sub(speaker.ended.elapsed()).filter(|_| is_other)
    }
}
