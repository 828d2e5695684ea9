//! How much it takes to believe that a value which equals the pattern is unwritten.
//!
//! Copies would carry an honest value anywhere, unseen. So the first one ends the trust in evidence of
//! its size for the whole process. Narrow evidence also needs every store in the process to be seen,
//! since one in 256 of the others would leave its byte as it was.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::uninit::{CLOSED_FILTER, Evidence, IS_CALLED, UNSEEN_WRITER, name_hash};

use crate::base::lock::{self, Lock, RawLock};
use crate::sys::redirect::Library;

/// The least [`Evidence`] that counts.
static LEAST: AtomicU8 = AtomicU8::new(Evidence::Narrow as u8);

struct Writers {
    /// The hashes of the functions whose stores are seen, and of those that are called.
    defined: Vec<u32>,
    called: Vec<u32>,
    has_unseen: bool,
    /// The filters that are still open.
    filters: Vec<&'static AtomicU8>,
    /// The end of each range that the program has declared written, by its start.
    vouched_for: BTreeMap<usize, usize>,
}

static WRITERS: Lock<Writers> = Lock::new(Writers {
    defined: Vec::new(),
    called: Vec::new(),
    has_unseen: false,
    filters: Vec::new(),
    vouched_for: BTreeMap::new(),
});

pub fn lock() -> &'static RawLock {
    WRITERS.raw()
}

/// Whether the evidence counts, as far as is known without a lock.
#[inline]
pub fn may_count(evidence: Evidence) -> bool {
    evidence as u8 >= LEAST.load(Relaxed)
}

/// Notes an honest value, of a word or of less.
pub fn note_honest(is_narrow: bool) {
    let least = if is_narrow { Evidence::Word } else { Evidence::Wide };
    // An open filter only costs time, so a signal handler may leave them.
    if LEAST.fetch_max(least as u8, Relaxed) == Evidence::Narrow as u8 && !lock::any_held() {
        WRITERS.with(Writers::close_filters);
    }
}

/// The filter must be removed before its image is unloaded.
pub fn add_object_file(filter: &'static AtomicU8, entries: &[u64]) {
    // This takes the loader's lock.
    let libraries = Library::all();
    WRITERS.with(|writers| {
        writers.filters.push(filter);
        writers.has_unseen |= entries.contains(&UNSEEN_WRITER);
        if !writers.has_unseen {
            if writers.defined.is_empty() {
                writers.called.push(name_hash("main"));
            }
            for &entry in entries {
                if entry & IS_CALLED == 0 {
                    writers.defined.push(entry as u32);
                } else if !libraries.iter().any(|library| library.has_hash(entry as u32)) {
                    writers.called.push(entry as u32);
                }
            }
        }
        writers.close_if_in_vain();
    });
}

pub fn remove_object_file(filter: usize) {
    WRITERS.with(|writers| {
        // Destructors run in the reverse order of constructors.
        let found = writers.filters.iter().rposition(|&it| it.as_ptr() as usize == filter);
        found.map(|position| writers.filters.remove(position))
    });
}

/// Whether checked code and the C library make all the stores, by the object files loaded so far.
pub fn sees_every_store() -> bool {
    WRITERS.with(|writers| {
        if !writers.called.is_empty() {
            writers.defined.sort_unstable();
            let Writers { defined, called, has_unseen, .. } = writers;
            *has_unseen |= called.drain(..).any(|hash| defined.binary_search(&hash).is_err());
            writers.close_if_in_vain();
        }
        !writers.has_unseen
    })
}

pub fn vouch_for(range: Range<usize>) {
    WRITERS.with(|Writers { vouched_for, .. }| {
        let Range { mut start, mut end } = range;
        while let Some((&from, &to)) =
            vouched_for.range(..=end).next_back().filter(|it| *it.1 >= start)
        {
            vouched_for.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        vouched_for.insert(start, end);
    });
}

pub fn is_vouched_for(address: usize) -> bool {
    WRITERS
        .with(|it| it.vouched_for.range(..=address).next_back().is_some_and(|it| address < *it.1))
}

impl Writers {
    fn close_if_in_vain(&mut self) {
        if self.has_unseen {
            LEAST.fetch_max(Evidence::Word as u8, Relaxed);
            (self.defined, self.called) = Default::default();
        }
        if !may_count(Evidence::Narrow) {
            self.close_filters();
        }
    }

    fn close_filters(&mut self) {
        self.filters.drain(..).for_each(|filter| filter.store(CLOSED_FILTER, Relaxed));
    }
}
