//! Finds the names and each thread's chunks in a recording.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::{Result, ensure};
use coretrace_abi::recording::{
    CHUNK_BYTES, CHUNK_WORDS, MAGIC, VERSION, chunk, file, names, words_used,
};
use rustc_hash::FxHashMap;

use super::{Name, Thread};

const UNKNOWN: Name = 0;

/// The length of a tick is in fixed point, which converts several times faster than floating point.
const FRACTION_BITS: u32 = 32;

/// One chunk of events.
#[derive(Clone, Copy)]
pub struct Piece {
    position: usize,
    sequence: u64,
    pub start_ticks: u64,
    pub program: u32,
}

/// Words as the file has them.
#[derive(Default)]
pub struct Words(Vec<[u8; 8]>);

impl Words {
    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<u64> {
        self.0.get(position).copied().map(u64::from_le_bytes)
    }

    /// Replaces these with the first `count` of a chunk.
    fn read(&mut self, file: &File, position: usize, count: usize) -> io::Result<()> {
        self.0.resize(count, [0; 8]);
        file.read_exact_at(self.0.as_flattened_mut(), (position * CHUNK_BYTES) as u64)
    }
}

pub struct Recording {
    file: File,
    /// Each name appears once, though several processes and object files may have numbered it.
    pub names: Vec<String>,
    by_number: Vec<u32>,
    /// Each thread's chunks are in order, oldest first.
    pub threads: BTreeMap<Thread, Vec<Piece>>,
    pub has_lost_oldest: bool,
    pub is_cut_short: bool,
    /// This is a cell because some damage shows only while the events are decoded.
    pub has_unreadable_parts: Cell<bool>,
    first_ticks: u64,
    nanoseconds_per_tick: u64,
}

fn read(file: &File, position: usize, count: usize) -> io::Result<Vec<u64>> {
    let mut words = Words::default();
    words.read(file, position, count)?;
    Ok(words.0.into_iter().map(u64::from_le_bytes).collect())
}

/// Numbers are given out in order, so only damage leaves wide gaps, whose pages are never touched.
fn index(numbered: &[(u32, Name)]) -> Vec<u32> {
    let valid = numbered.iter().filter(|&&(number, _)| number <= names::LAST);
    let length = valid.clone().map(|&(number, _)| number as usize + 1).max().unwrap_or(0);
    let mut by_number = vec![UNKNOWN as u32; length];
    valid.for_each(|&(number, name)| by_number[number as usize] = name as u32);
    by_number
}

impl Recording {
    pub fn read(opened: File) -> Result<Recording> {
        let header = read(&opened, 0, file::WORDS).unwrap_or_default();
        ensure!(
            header.get(file::MAGIC) == Some(&MAGIC),
            "it is no recording; make one with `coretrace trace -- PROGRAM`"
        );
        let version = header[file::VERSION];
        ensure!(version == VERSION, "its format is version {version}; use a newer CoreTrace");
        let length = opened.metadata()?.len();
        let count = length as usize / CHUNK_BYTES;
        let mut recording = Recording {
            file: opened,
            names: vec!["<unknown>".to_owned()],
            by_number: Vec::new(),
            threads: BTreeMap::new(),
            has_lost_oldest: header[file::CHUNKS_TAKEN]
                >= length.max(header[file::FINAL_LENGTH]) / CHUNK_BYTES as u64,
            is_cut_short: length < header[file::FINAL_LENGTH] || length % CHUNK_BYTES as u64 != 0,
            has_unreadable_parts: Cell::new(false),
            first_ticks: u64::MAX,
            nanoseconds_per_tick: (1_000_000_000 << FRACTION_BITS)
                / header[file::TICKS_PER_SECOND].max(1),
        };
        let mut by_text = FxHashMap::from_iter([(recording.names[UNKNOWN].clone(), UNKNOWN)]);
        let mut numbered = Vec::new();
        for position in 1..count {
            let head = read(&recording.file, position, chunk::FIRST_EVENT)?;
            if head[chunk::SEQUENCE] == names::MARK {
                let words = read(&recording.file, position, CHUNK_WORDS)?;
                numbered.extend(recording.add_names(&words, &mut by_text));
            } else if words_used(head[chunk::SEQUENCE], head[chunk::PROGRESS]).is_some() {
                recording.add_piece(position, &head);
            } else if head.iter().any(|&word| word != 0) {
                recording.has_unreadable_parts.set(true);
            }
        }
        recording.by_number = index(&numbered);
        recording.threads.values_mut().for_each(|pieces| pieces.sort_by_key(|p| p.sequence));
        Ok(recording)
    }

    /// Returns each number that the chunk gives, with its name.
    fn add_names(
        &mut self,
        words: &[u64],
        by_text: &mut FxHashMap<String, Name>,
    ) -> Vec<(u32, Name)> {
        let mut numbered = Vec::new();
        let mut words = words[names::FIRST_RECORD..].iter();
        while let Some(&head @ 1..) = words.next() {
            let bytes = words.by_ref().flat_map(|word| word.to_le_bytes());
            let bytes: Vec<u8> = bytes.take(head as u32 as usize).collect();
            let text = String::from_utf8_lossy(&bytes).replace(char::is_control, "?");
            if text.trim().is_empty() {
                self.has_unreadable_parts.set(true);
                continue;
            }
            let name = by_text.entry(text).or_insert_with_key(|text| {
                self.names.push(text.clone());
                self.names.len() - 1
            });
            numbered.push(((head >> 32) as u32, *name));
        }
        numbered
    }

    fn add_piece(&mut self, position: usize, head: &[u64]) {
        let thread =
            Thread { process: head[chunk::PROCESS] as u32, id: head[chunk::THREAD] as u32 };
        let (sequence, start_ticks) = (head[chunk::SEQUENCE], head[chunk::START_TICKS]);
        let program = head[chunk::PROGRAM_NAME] as u32;
        let piece = Piece { position, sequence, start_ticks, program };
        self.threads.entry(thread).or_default().push(piece);
        self.first_ticks = self.first_ticks.min(start_ticks);
    }

    pub fn chunk_count(&self) -> usize {
        self.threads.values().map(Vec::len).sum()
    }

    /// Reads the words in use, or none if a running process has since taken the chunk again.
    pub fn read_words(&self, piece: Piece, words: &mut Words) -> io::Result<()> {
        words.read(&self.file, piece.position, CHUNK_WORDS)?;
        let used = words.get(chunk::PROGRESS).and_then(|word| words_used(piece.sequence, word));
        words.0.truncate(used.unwrap_or(0));
        Ok(())
    }

    #[inline(always)]
    pub fn name(&self, number: u32) -> Name {
        self.by_number.get(number as usize).map_or(UNKNOWN, |&name| name as Name)
    }

    #[inline(always)]
    pub fn time(&self, ticks: u64) -> u64 {
        let elapsed = u128::from(ticks.saturating_sub(self.first_ticks));
        ((elapsed * u128::from(self.nanoseconds_per_tick)) >> FRACTION_BITS) as u64
    }
}
