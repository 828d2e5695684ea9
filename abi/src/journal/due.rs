//! Counts, for each program, the processes whose leak check is still due.
//!
//! A process that is killed can say nothing, so each adds itself at its start and takes itself off
//! after its check. The table is a hash map from the checksum of a program's path to its count.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{LONGEST_PROBE, Record, WORD, Writer, at, checksum};

const PROGRAMS: usize = 1 << 12;
pub(super) const WORDS: usize = 2 * PROGRAMS;

/// The count of one program's processes whose leak check is still due.
#[derive(Clone, Copy)]
pub struct DueChecks<'a>(&'a AtomicU64);

impl DueChecks<'_> {
    pub fn add_one(self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn remove_one(self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// Returns the program's key and the positions at which it may be stored. Its count is the next word.
fn probe_sequence(program: &Path) -> (u64, impl Iterator<Item = usize>) {
    let key = checksum(program.as_os_str().as_bytes());
    let position = move |step| at::DUE + 2 * ((key as usize).wrapping_add(step) % PROGRAMS);
    (key, (0..LONGEST_PROBE).map(position))
}

impl<'a> Writer<'a> {
    pub fn due_checks(self, program: &Path) -> DueChecks<'a> {
        self.append(&Record::Started(program.to_owned()));
        let (key, mut positions) = probe_sequence(program);
        let claim = |&at: &usize| {
            self.0[at].compare_exchange(0, key, Relaxed, Relaxed).err().is_none_or(|it| it == key)
        };
        DueChecks(&self.0[positions.find(claim).map_or(at::DUE_ELSEWHERE, |at| at + 1)])
    }
}

/// Returns the counts that are not zero. `None` stands for the programs that found the table full.
pub(super) fn read(words: &[[u8; WORD]], records: &[Record]) -> Vec<(Option<PathBuf>, u64)> {
    let word = |at: usize| u64::from_le_bytes(words[at]);
    let of_program = |record: &Record| {
        let Record::Started(program) = record else { return None };
        let (key, mut positions) = probe_sequence(program);
        Some((Some(program.clone()), word(positions.find(|&at| word(at) == key)? + 1)))
    };
    let all = records.iter().filter_map(of_program).chain([(None, word(at::DUE_ELSEWHERE))]);
    let mut due = Vec::from_iter(all.filter(|&(_, count)| count != 0));
    due.sort();
    due.dedup();
    due
}
