//! The file to which `coretrace run` has checked processes append what they find.
//!
//! The command reserves the whole file, and each process maps it as it starts. From then on a record
//! needs no descriptor, path, permission or free disk space, and it outlives its process's death.
//!
//! ```text
//! | header | index of checksums | due leak checks | length, checksum, bytes | more records | zeros…
//! ```
//!
//! All are little-endian words. A writer may be killed at any moment, so nothing is ever locked.
//! Programs carry the runtime that they were linked with, so any change needs a new [`VERSION`].

mod codec;
mod due;
mod locator;
mod record;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
// The reader starts once the writers have ended, and no writer reads another's record.
use std::sync::atomic::Ordering::Relaxed;

pub use due::DueChecks;
pub use locator::Locator;
pub use record::{Access, Event, Frame, Gap, Position, Problem, Record};

const MAGIC: u64 = u64::from_le_bytes(*b"CTJOURNL");
const VERSION: u64 = 3;

/// The environment variable that gives checked processes the path of the journal.
pub const VARIABLE: &str = "CT_JOURNAL";

/// How the file's name starts.
pub const NAME_PREFIX: &str = "coretrace-journal-";

/// Added to the journal's path, it names a file for processes that give up or cannot map the journal.
/// Each appends its program's path and its reason, with a NUL after each. Another form needs another name.
pub const FAILURE_NOTES_SUFFIX: &str = ".failures-1";

/// The positions of the header's fields and of the tables, in words. The first three are the same in every version.
mod at {
    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 1;
    /// How many processes write another version.
    pub const OTHER_VERSIONS: usize = 2;
    /// How many errors are noticed, and not yet stored.
    pub const PENDING: usize = 3;
    /// How many words of records were asked for, which may be more than there are.
    pub const WORDS_TAKEN: usize = 4;
    /// How many processes loaded checked code. Their forks do not count.
    pub const PROCESSES: usize = 5;
    /// How many leak checks are due in programs for which the table has no slot.
    pub const DUE_ELSEWHERE: usize = 6;
    /// A hash set of the stored records' checksums, which keeps their repeats from taking space.
    pub const INDEX: usize = 8;
    pub const DUE: usize = INDEX + (1 << 15);
    pub const RECORDS: usize = DUE + super::due::WORDS;
}

const WORD: usize = size_of::<u64>();
/// A record's length in bytes, and its checksum.
const PREFIX_WORDS: usize = 2;
/// Past this many taken slots of the index, a record is stored without one.
const LONGEST_PROBE: usize = 32;
/// In garbage, every word can pass for the length of a long record. Past this, the reader gives up.
const MOST_WASTED_BYTES: usize = 256 << 20;

/// What a new file starts with. Zeros follow.
pub fn header() -> Vec<u8> {
    [MAGIC, VERSION].map(u64::to_le_bytes).concat()
}

/// One process's view of the file.
#[derive(Clone, Copy)]
pub struct Writer<'a>(&'a [AtomicU64]);

impl<'a> Writer<'a> {
    /// Returns `None` if these are not the words of a journal of this version.
    pub fn join(words: &'a [AtomicU64]) -> Option<Writer<'a>> {
        let holds = |at: usize, value| words[at].load(Relaxed) == value;
        if words.len() <= at::OTHER_VERSIONS || !holds(at::MAGIC, MAGIC) {
            None
        } else if !holds(at::VERSION, VERSION) || words.len() < at::RECORDS {
            words[at::OTHER_VERSIONS].fetch_add(1, Relaxed);
            None
        } else {
            Some(Writer(words))
        }
    }

    pub fn count_process(self) {
        self.0[at::PROCESSES].fetch_add(1, Relaxed);
    }

    /// Leaves a mark if the process ends inside `prepare`, which may be about to append.
    pub fn pending<R>(self, prepare: impl FnOnce() -> R) -> R {
        self.0[at::PENDING].fetch_add(1, Relaxed);
        let result = prepare();
        self.0[at::PENDING].fetch_sub(1, Relaxed);
        result
    }

    pub fn append(self, record: &Record) {
        let mut bytes = codec::encode(record);
        let (length, checksum) = (bytes.len(), checksum(&bytes));
        let (index, records) = (&self.0[at::INDEX..at::DUE], &self.0[at::RECORDS..]);
        let slots = || {
            let slot = |step| &index[(checksum as usize).wrapping_add(step) % index.len()];
            (0..LONGEST_PROBE).map(slot)
        };
        if slots().any(|slot| slot.load(Relaxed) == checksum) {
            return;
        }

        bytes.resize(length.next_multiple_of(WORD), 0);
        let count = PREFIX_WORDS + bytes.len() / WORD;
        let start = self.0[at::WORDS_TAKEN].fetch_add(count as u64, Relaxed) as usize;
        let Some(reserved) = records.get(start..start.saturating_add(count)) else { return };
        let body = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        for (word, value) in reserved.iter().zip([length as u64, checksum].into_iter().chain(body))
        {
            word.store(value, Relaxed);
        }
        slots().any(|slot| slot.compare_exchange(0, checksum, Relaxed, Relaxed).is_ok());
    }
}

/// Why a journal may lack something that a process found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Damaged,
    Full,
    OtherVersion,
    /// A process ended between noticing an error and storing it.
    Unfinished,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The records that are whole. One may occur more than once.
    pub records: Vec<Record>,
    pub flaws: Vec<Flaw>,
    pub processes: u32,
    /// How many processes of each program ended before their leak check. It may be unknown which.
    pub due_checks: Vec<(Option<PathBuf>, u64)>,
}

/// How many bytes from the start of the file [`processes`] needs.
pub const HEADER_SIZE: usize = at::INDEX * WORD;

/// How many processes have loaded checked code so far.
pub fn processes(header: &[u8; HEADER_SIZE]) -> u64 {
    u64::from_le_bytes(header.as_chunks().0[at::PROCESSES])
}

/// Reads a journal. It accepts any bytes, since a program with a bad pointer can write to its mapping.
pub fn read(file: &[u8]) -> Contents {
    let words = file.as_chunks::<WORD>().0;
    if words.len() < at::RECORDS || !file.starts_with(&header()) {
        return Contents { flaws: vec![Flaw::Damaged], ..Contents::default() };
    }
    let field = |at: usize| u64::from_le_bytes(words[at]) as usize;
    let (area, taken) = (&words[at::RECORDS..], field(at::WORDS_TAKEN));
    let is_full = taken > area.len();
    let (mut used, unused) = area.split_at(taken.min(area.len()));
    let mut is_damaged = unused.first().is_some_and(|word| *word != [0; WORD]);

    let (mut records, mut wasted) = (Vec::new(), 0);
    while !used.is_empty() && wasted < MOST_WASTED_BYTES {
        // The checksum tells where whole records start again after a broken one.
        let claimed = claimed_record(used);
        let whole = claimed.and_then(|(bytes, sum)| verify(bytes, sum));
        wasted += claimed.filter(|_| whole.is_none()).map_or(0, |(bytes, _)| bytes.len());
        is_damaged |= whole.is_none() && !is_full;
        used = &used[whole.as_ref().map_or(1, |&(_, count)| count)..];
        records.extend(whole.map(|(record, _)| record));
    }
    let flaws = [
        (is_damaged, Flaw::Damaged),
        (is_full, Flaw::Full),
        (field(at::OTHER_VERSIONS) != 0, Flaw::OtherVersion),
        (field(at::PENDING) != 0, Flaw::Unfinished),
    ];
    let flaws = flaws.into_iter().filter_map(|(holds, flaw)| holds.then_some(flaw)).collect();
    let due_checks = due::read(words, &records);
    Contents { records, flaws, processes: field(at::PROCESSES) as u32, due_checks }
}

/// Returns the bytes and the checksum that a record would have if it started at these words.
fn claimed_record(words: &[[u8; WORD]]) -> Option<(&[u8], u64)> {
    let ([length, sum], body) = words.split_first_chunk::<PREFIX_WORDS>()?;
    let bytes = body.as_flattened().get(..u64::from_le_bytes(*length) as usize)?;
    Some((bytes, u64::from_le_bytes(*sum)))
}

/// Returns the record and how many words it takes, if the bytes are one and match the checksum.
fn verify(bytes: &[u8], sum: u64) -> Option<(Record, usize)> {
    let record = codec::decode(bytes)?;
    (checksum(bytes) == sum).then(|| (record, PREFIX_WORDS + bytes.len().div_ceil(WORD)))
}

/// Hashes with FNV-1a. The result is never zero, because zero marks a free slot of the index.
fn checksum(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step).max(1)
}

#[cfg(test)]
mod tests;
