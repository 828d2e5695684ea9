//! Appends one thread's events to its chunk of the recording.

use std::sync::atomic::Ordering::{Relaxed, Release};

use coretrace_abi::recording::{CHUNK_WORDS, Event, Kind, LONGEST_DELAY, chunk, progress};

use crate::base::recording::{Chunk, Recording};
use crate::sys::{cpu, process, thread};

/// How many of the calls in progress each chunk names.
const MOST_INSIDE: usize = 256;

/// An event with its value, after a `Clock` with its own.
const LONGEST_APPEND: usize = 4;

pub struct Writer {
    recording: &'static Recording,
    chunk: Option<&'static Chunk>,
    /// What this thread last stored in the chunk.
    progress: u64,
    last_ticks: u64,
    serial: u64,
    /// The process's and the thread's.
    ids: [i32; 2],
}

impl Writer {
    pub fn new(recording: &'static Recording) -> Writer {
        let ids = [process::id(), thread::id()];
        Writer { recording, chunk: None, progress: 0, last_ticks: 0, serial: 0, ids }
    }

    /// Appends one event. `inside` names the calls in progress before the event, outermost first.
    #[inline(always)]
    pub fn append(
        &mut self,
        (kind, subject, value): (Kind, u32, Option<u64>),
        inside: impl ExactSizeIterator<Item = u32>,
    ) {
        // The ring may have come round, and given an idle thread's chunk to another.
        let is_usable = |chunk: &&Chunk| {
            used(self.progress) <= CHUNK_WORDS - LONGEST_APPEND
                && chunk[chunk::PROGRESS].load(Relaxed) == self.progress
        };
        let chunk = self.chunk.filter(is_usable).unwrap_or_else(|| self.start_chunk(inside));
        let now = cpu::ticks();
        let mut delay = now.wrapping_sub(std::mem::replace(&mut self.last_ticks, now));
        // A local stays in a register, whereas each store to the chunk might have changed a field.
        let mut progress = self.progress;
        if delay > LONGEST_DELAY {
            delay = 0;
            push(chunk, &mut progress, Event { kind: Kind::Clock, subject: 0, delay }.encode());
            push(chunk, &mut progress, now);
        }
        push(chunk, &mut progress, Event { kind, subject, delay }.encode());
        if let Some(value) = value {
            push(chunk, &mut progress, value);
        }
        self.progress = progress;
        chunk[chunk::PROGRESS].store(progress, Release);
    }

    #[cold]
    #[inline(never)]
    fn start_chunk(&mut self, inside: impl ExactSizeIterator<Item = u32>) -> &'static Chunk {
        let (chunk, sequence) = self.recording.take_chunk();
        (self.chunk, self.last_ticks) = (Some(chunk), cpu::ticks());
        self.serial += 1;
        // Until its first event is stored, the chunk counts as empty.
        for (position, word) in [
            (chunk::PROGRESS, 0),
            (chunk::SEQUENCE, sequence),
            (chunk::PROCESS, self.ids[0] as u64),
            (chunk::THREAD, self.ids[1] as u64),
            (chunk::PROGRAM_NAME, self.recording.program_name.into()),
            (chunk::SERIAL, self.serial),
            (chunk::START_TICKS, self.last_ticks),
            (chunk::DEPTH, inside.len() as u64),
        ] {
            chunk[position].store(word, Relaxed);
        }
        self.progress = progress(sequence, chunk::FIRST_EVENT);
        for subject in inside.take(MOST_INSIDE) {
            push(
                chunk,
                &mut self.progress,
                Event { kind: Kind::Inside, subject, delay: 0 }.encode(),
            );
        }
        chunk
    }
}

#[inline(always)]
fn used(progress: u64) -> usize {
    (progress as u16).into()
}

#[inline(always)]
fn push(chunk: &Chunk, progress: &mut u64, word: u64) {
    chunk[used(*progress) % CHUNK_WORDS].store(word, Relaxed);
    *progress += 1;
}
