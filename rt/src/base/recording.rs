//! This process's view of the file that [`coretrace_abi::recording`] lays out.
//!
//! Other processes share it and may be killed at any moment, so nothing in it is ever locked.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use coretrace_abi::recording::{CHUNK_WORDS, MAGIC, VERSION, chunk, file, names};

use crate::base::log::{self, printable};
use crate::sys::{self, cpu, memory};

const LONGEST_NAME: usize = 1000;

pub type Chunk = [AtomicU64; CHUNK_WORDS];

pub struct Recording {
    chunks: &'static [Chunk],
    pub program_name: u32,
}

static RECORDING: OnceLock<Recording> = OnceLock::new();

#[inline(always)]
pub fn get() -> Option<&'static Recording> {
    RECORDING.get()
}

pub fn is_open() -> bool {
    get().is_some()
}

pub fn join(path: &Path) {
    match Recording::open(path) {
        Ok(recording) => _ = RECORDING.set(recording),
        Err(error) => log::warning(format_args!("cannot record to {}: {error}", path.display())),
    }
}

impl Recording {
    fn open(path: &Path) -> io::Result<Recording> {
        // The command does not shorten a file that a process has mapped in this way.
        let words = sys::file::map_shared(path)?;
        let (chunks, _) = words.as_chunks();
        let holds = |at: usize, value| chunks.first().is_some_and(|c| c[at].load(Relaxed) == value);
        if !holds(file::MAGIC, MAGIC) || !holds(file::VERSION, VERSION) {
            return Err(io::Error::other("use the `coretrace trace` of this program's CoreTrace"));
        } else if !holds(file::FINAL_LENGTH, 0) || chunks.len() < 8 {
            return Err(io::Error::other("the recording has ended"));
        }
        if holds(file::TICKS_PER_SECOND, 0) {
            chunks[0][file::TICKS_PER_SECOND].store(ticks_per_second(), Relaxed);
        }
        let program = std::env::current_exe().unwrap_or_default();
        let program = printable(&program.file_name().unwrap_or_default().to_string_lossy());
        let recording = Recording { chunks, program_name: names::UNKNOWN };
        Ok(Recording { program_name: recording.add_name(&program), ..recording })
    }

    /// The oldest chunk that holds no names: its position, and its new sequence number.
    fn take(&self) -> (usize, u64) {
        loop {
            let taken = self.chunks[0][file::CHUNKS_TAKEN].fetch_add(1, Relaxed);
            let position = 1 + taken as usize % (self.chunks.len() - 1);
            if self.chunks[position][chunk::SEQUENCE].load(Relaxed) != names::MARK {
                return (position, taken + 1);
            }
        }
    }

    pub fn take_chunk(&self) -> (&'static Chunk, u64) {
        let (position, sequence) = self.take();
        let chunk = &self.chunks[position];
        if sequence < self.chunks.len() as u64 {
            let words = chunk.as_ptr_range();
            memory::Pages::populate(words.start as usize..words.end as usize);
        }
        (chunk, sequence)
    }

    /// Every child of a forking server names the same functions, so the header indexes them by hash.
    pub fn add_name(&self, text: &str) -> u32 {
        const PROBES: usize = 16;
        let (index, last) = (&self.chunks[0][file::NAME_INDEX..], u64::from(names::LAST));
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
        let slots = &index[(hash & last) as usize % (index.len() - PROBES)..][..PROBES];
        let mut entries = slots.iter().map(|slot| slot.load(Relaxed));
        if let Some(entry) = entries.find(|entry| entry & !last == hash & !last) {
            return (entry & last) as u32;
        }
        let name = self.store_name(text);
        let entry = hash & !last | u64::from(name);
        slots.iter().any(|slot| slot.compare_exchange(0, entry, Relaxed, Relaxed).is_ok());
        name
    }

    fn store_name(&self, text: &str) -> u32 {
        let end = (0..=LONGEST_NAME).rev().find(|&end| text.is_char_boundary(end)).unwrap_or(0);
        let bytes = &text.as_bytes()[..end];
        let number = self.chunks[0][file::NAMES_GIVEN].fetch_add(1, Relaxed);
        let name = u64::from(names::UNKNOWN) + 1 + number;
        let record =
            self.space_for_name(1 + end.div_ceil(8)).filter(|_| name <= names::LAST.into());
        let Some([head, rest @ ..]) = record else { return names::UNKNOWN };
        head.store(name << 32 | end as u64, Relaxed);
        for (word, bytes) in rest.iter().zip(bytes.chunks(8)) {
            word.store(bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)), Relaxed);
        }
        name as u32
    }

    fn space_for_name(&self, words: usize) -> Option<&[AtomicU64]> {
        let header = &self.chunks[0];
        loop {
            // Acquire pairs with the release below, before which the chunk holds old events.
            let current = header[file::NAMES_CHUNK].load(Acquire) as usize;
            if let Some(chunk) = self.chunks.get(current).filter(|_| current > 0) {
                let given = chunk[names::WORDS_GIVEN].fetch_add(words as u64, Relaxed) as usize;
                if let Some(space) = chunk[names::FIRST_RECORD..].get(given..given + words) {
                    return Some(space);
                }
            }
            // The rest stays for events, and so `take` always ends.
            let most = self.chunks.len() as u64 / 4;
            if header[file::NAMES_CHUNK_COUNT].fetch_add(1, Relaxed) >= most {
                return None;
            }
            let (position, _) = self.take();
            self.chunks[position].iter().for_each(|word| word.store(0, Relaxed));
            self.chunks[position][chunk::SEQUENCE].store(names::MARK, Relaxed);
            header[file::NAMES_CHUNK].store(position as u64, Release);
        }
    }
}

fn ticks_per_second() -> u64 {
    /// The rate is right to about one part in this many.
    const PRECISION: u64 = 2000;
    const LONGEST: Duration = Duration::from_millis(1);
    // Of several readings, the tightest is one that the scheduler did not interrupt.
    let read_both = || {
        let readings = (0..8).map(|_| (cpu::ticks(), Instant::now(), cpu::ticks()));
        readings.min_by_key(|(before, _, after)| after.wrapping_sub(*before)).expect("eight")
    };
    let (first_ticks, start, after) = read_both();
    // With a usual clock this is a tenth of a millisecond, which a sleep would overshoot.
    let interval = after.saturating_sub(first_ticks).max(1).saturating_mul(PRECISION);
    while cpu::ticks().wrapping_sub(first_ticks) < interval && start.elapsed() < LONGEST {
        std::hint::spin_loop();
    }
    let (last_ticks, end, _) = read_both();
    // In integers, since floating point would raise the program's flags.
    let ticks = u128::from(last_ticks.wrapping_sub(first_ticks));
    (ticks * 1_000_000_000 / (end - start).as_nanos().max(1)) as u64
}
