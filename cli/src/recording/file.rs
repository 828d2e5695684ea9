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

/// One chunk of events.
#[derive(Clone, Copy)]
pub struct Piece {
    position: usize,
    sequence: u64,
    pub start_ticks: u64,
    pub program: u32,
}

pub struct Recording {
    file: File,
    /// Each name appears once, though several processes and object files may have numbered it.
    pub names: Vec<String>,
    by_number: FxHashMap<u32, Name>,
    /// Each thread's chunks are in order, oldest first.
    pub threads: BTreeMap<Thread, Vec<Piece>>,
    pub has_lost_oldest: bool,
    pub is_cut_short: bool,
    /// This is a cell because some damage shows only while the events are decoded.
    pub has_unreadable_parts: Cell<bool>,
    first_ticks: u64,
    nanoseconds_per_tick: f64,
}

fn read(file: &File, position: usize, count: usize) -> io::Result<Vec<u64>> {
    let mut bytes = vec![0; 8 * count];
    file.read_exact_at(&mut bytes, (position * CHUNK_BYTES) as u64)?;
    Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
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
            by_number: FxHashMap::default(),
            threads: BTreeMap::new(),
            has_lost_oldest: header[file::CHUNKS_TAKEN]
                >= length.max(header[file::FINAL_LENGTH]) / CHUNK_BYTES as u64,
            is_cut_short: length < header[file::FINAL_LENGTH] || length % CHUNK_BYTES as u64 != 0,
            has_unreadable_parts: Cell::new(false),
            first_ticks: u64::MAX,
            nanoseconds_per_tick: 1e9 / header[file::TICKS_PER_SECOND].max(1) as f64,
        };
        let mut by_text = FxHashMap::from_iter([(recording.names[UNKNOWN].clone(), UNKNOWN)]);
        for position in 1..count {
            let head = read(&recording.file, position, chunk::FIRST_EVENT)?;
            if head[chunk::SEQUENCE] == names::MARK {
                recording.add_names(&read(&recording.file, position, CHUNK_WORDS)?, &mut by_text);
            } else if words_used(head[chunk::SEQUENCE], head[chunk::PROGRESS]).is_some() {
                recording.add_piece(position, &head);
            } else if head.iter().any(|&word| word != 0) {
                recording.has_unreadable_parts.set(true);
            }
        }
        recording.threads.values_mut().for_each(|pieces| pieces.sort_by_key(|p| p.sequence));
        Ok(recording)
    }

    fn add_names(&mut self, words: &[u64], by_text: &mut FxHashMap<String, Name>) {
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
            self.by_number.insert((head >> 32) as u32, *name);
        }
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

    /// The words in use, or none if a running process has since taken the chunk again.
    pub fn words(&self, piece: Piece) -> io::Result<Option<Vec<u64>>> {
        let mut words = read(&self.file, piece.position, CHUNK_WORDS)?;
        Ok(words_used(piece.sequence, words[chunk::PROGRESS]).map(|used| {
            words.truncate(used);
            words
        }))
    }

    pub fn name(&self, number: u32) -> Name {
        self.by_number.get(&number).copied().unwrap_or(UNKNOWN)
    }

    pub fn time(&self, ticks: u64) -> u64 {
        (ticks.saturating_sub(self.first_ticks) as f64 * self.nanoseconds_per_tick) as u64
    }
}
