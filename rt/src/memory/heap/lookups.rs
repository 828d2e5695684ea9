//! Remembers what `large` has answered since it last changed.
//!
//! Asking it takes the system calls that defer signals. Checks and poisoning can ask about the same few
//! places millions of times.

use std::collections::BTreeMap;

use super::{Block, large};
use crate::base::lock::{Lock, RawLock};

struct Cached {
    changes: usize,
    /// The end and the block of each mapping or gap, by its start.
    stretches: BTreeMap<usize, (usize, Option<Block>)>,
}

static CACHED: Lock<Cached> = Lock::new(Cached { changes: 0, stretches: BTreeMap::new() });

pub fn lock() -> &'static RawLock {
    CACHED.raw()
}

#[inline(never)]
pub fn large_block_holding(address: usize) -> Option<Block> {
    CACHED.with(|Cached { changes, stretches }| {
        // Read first, so that an answer which a change overtakes is dropped next time.
        let now = large::changes();
        if std::mem::replace(changes, now) != now {
            stretches.clear();
        }
        match stretches.range(..=address).next_back() {
            Some((_, &(end, block))) if address < end => block,
            _ => {
                let (range, block) = large::stretch_around(address);
                stretches.insert(range.start, (range.end, block));
                block
            }
        }
    })
}
