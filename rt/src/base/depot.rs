//! Stores each distinct trace once, for good, and names it with 32 bits.
//!
//! A chained hash table that only grows at the heads of its chains. It takes no lock, so it needs no
//! care across `fork`. Traces with equal 64-bit hashes count as equal.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::base::sync::{AtomicU32, AtomicUsize};
use crate::sys::memory::Pages;

const BUCKET_BITS: u32 = 16;

/// When these 8 GB are full, new traces are recorded as empty.
const CAPACITY_WORDS: usize = 1 << 30;

static BUCKETS: [AtomicU32; 1 << BUCKET_BITS] = [const { AtomicU32::new(0) }; 1 << BUCKET_BITS];
static ARENA: AtomicUsize = AtomicUsize::new(0);
/// The first words are left unused, so that no entry has the id of a trace without frames.
static WORDS_USED: AtomicUsize = AtomicUsize::new(TraceId::COLLECTED.0 as usize + 1);
static ERA: AtomicUsize = AtomicUsize::new(0);

/// An entry's position in the arena, so later traces have larger ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TraceId(pub u32);

/// The frames follow it.
#[repr(C)]
struct Entry {
    hash: usize,
    next: u32,
    depth: u32,
}

const ENTRY_WORDS: usize = size_of::<Entry>() / size_of::<usize>();

pub fn map() -> std::io::Result<()> {
    ARENA.store(Pages::isolated(CAPACITY_WORDS * size_of::<usize>())?.start, Relaxed);
    Ok(())
}

/// Call when code addresses change their meaning, with the change in a digest of that meaning. Traces
/// of different eras count as different. Steps that add up to zero lead back to an earlier era.
pub fn change_era(step: usize) {
    ERA.fetch_add(step, Relaxed);
    invalidate_caches();
}

/// Starts an era that has never been. Traces from now on get the returned id or a larger one.
pub fn start_new_era() -> TraceId {
    change_era(1);
    next_id()
}

/// Any odd number with bits all over will do. Seeds then differ where addresses cannot make up for it.
const SEED_STEP: usize = 0xd1b5_4a32_d192_ed03;

static CACHE_SEED: AtomicUsize = AtomicUsize::new(SEED_STEP);

/// A cache of ids mixes this into its keys, so that [`invalidate_caches`] need not know of it.
#[inline(always)]
pub fn cache_seed() -> usize {
    CACHE_SEED.load(Acquire)
}

/// Call when the same stack would now give another trace.
pub fn invalidate_caches() {
    CACHE_SEED.fetch_add(SEED_STEP, Release);
}

/// Traces that are stored from now on get this id or a larger one.
pub fn next_id() -> TraceId {
    TraceId(WORDS_USED.load(Relaxed).min(CAPACITY_WORDS) as u32)
}

#[inline(always)]
fn entry(id: u32) -> *mut Entry {
    (ARENA.load(Relaxed) + id as usize * size_of::<usize>()) as *mut Entry
}

/// Adds a frame to a hash, whose high bits are the well mixed ones.
#[inline(always)]
pub fn mix(hash: usize, frame: usize) -> usize {
    const ODD_MULTIPLIER: usize = 0x9e37_79b9_7f4a_7c15;
    (hash ^ frame).wrapping_mul(ODD_MULTIPLIER)
}

#[inline(always)]
pub fn intern(frames: &[usize]) -> TraceId {
    let hash =
        frames.iter().fold(ERA.load(Relaxed), |hash, &frame| mix(hash.rotate_left(23), frame));
    find(hash).unwrap_or_else(|| insert(bucket(hash), hash, frames))
}

#[inline(always)]
fn bucket(hash: usize) -> &'static AtomicU32 {
    &BUCKETS[hash >> (usize::BITS - BUCKET_BITS)]
}

#[inline(always)]
fn chain(hash: usize) -> impl Iterator<Item = (TraceId, &'static Entry)> {
    // Acquire pairs with the release in `insert`, after which an entry never changes.
    let mut next = bucket(hash).load(Acquire);
    std::iter::from_fn(move || {
        // SAFETY: every id in a chain names a finished entry.
        let entry = (next != 0).then(|| unsafe { &*entry(next) })?;
        Some((TraceId(std::mem::replace(&mut next, entry.next)), entry))
    })
}

#[inline(always)]
fn find(hash: usize) -> Option<TraceId> {
    chain(hash).find(|(_, entry)| entry.hash == hash).map(|(id, _)| id)
}

/// Two threads may insert the same trace at once, which only wastes an entry.
#[cold]
fn insert(bucket: &AtomicU32, hash: usize, frames: &[usize]) -> TraceId {
    let words = ENTRY_WORDS + frames.len();
    let position = WORDS_USED.fetch_add(words, Relaxed);
    if position + words > CAPACITY_WORDS {
        return TraceId::EMPTY;
    }
    let (id, depth) = (position as u32, frames.len() as u32);
    let mut next = bucket.load(Acquire);
    loop {
        // SAFETY: these words are ours alone until the exchange publishes them.
        unsafe {
            entry(id).write(Entry { hash, next, depth });
            entry(id).add(1).cast::<usize>().copy_from(frames.as_ptr(), frames.len());
        }
        match bucket.compare_exchange(next, id, Release, Acquire) {
            Ok(_) => return TraceId(id),
            Err(head) => next = head,
        }
    }
}

impl TraceId {
    pub const EMPTY: TraceId = TraceId(0);
    /// Where the blocks that a scan found unreachable were released.
    pub const COLLECTED: TraceId = TraceId(1);

    /// The trace with this id, or an empty one if there is none.
    #[cold]
    pub fn confirmed(id: u32) -> TraceId {
        let is_stored = || {
            // SAFETY: every word of the arena is readable.
            let hash = unsafe { entry(id).cast::<usize>().read_volatile() };
            chain(hash).any(|(stored, _)| stored.0 == id)
        };
        let is_real = id <= TraceId::COLLECTED.0
            || (id as usize) < WORDS_USED.load(Relaxed).min(CAPACITY_WORDS) && is_stored();
        if is_real { TraceId(id) } else { TraceId::EMPTY }
    }

    pub fn frames(self) -> &'static [usize] {
        let entry = entry(self.0);
        // SAFETY: every id but those two names a finished entry.
        unsafe {
            let depth = if self <= TraceId::COLLECTED { 0 } else { (*entry).depth as usize };
            std::slice::from_raw_parts(entry.add(1).cast(), depth)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::races::{Witness, explore, in_parallel};

    #[test]
    fn no_schedule_loses_an_entry_or_shows_one_unfinished() {
        const HASHES: [usize; 2] = [1, 2];
        static WRITTEN: [Witness; 2] = [const { Witness::new() }; 2];
        explore(|| {
            let add_and_look = |own: usize| {
                move || {
                    let (hash, other) = (HASHES[own], 1 - own);
                    WRITTEN[own].touch();
                    let id = insert(bucket(hash), hash, &[own]);
                    find(HASHES[other]).inspect(|_| WRITTEN[other].touch());
                    id
                }
            };
            let ids = in_parallel([0, 1].map(add_and_look));
            assert_eq!(HASHES.map(find), ids.map(Some));
            assert_eq!(ids.map(TraceId::frames), [[0], [1]]);
        });
    }

    #[test]
    fn equal_traces_share_an_id_and_others_do_not() {
        crate::lifecycle::startup::ensure_memory();
        let traces: Vec<Vec<usize>> =
            (0..100_000).map(|n| vec![0x5000 + n, 0x9000, n % 7]).collect();
        let ids: Vec<TraceId> = traces.iter().map(|trace| intern(trace)).collect();
        for (trace, id) in traces.iter().zip(ids) {
            assert_eq!(intern(trace), id);
            assert_eq!(id.frames(), trace);
            assert_eq!(TraceId::confirmed(id.0), id);
            assert_eq!(TraceId::confirmed(id.0 + 1), TraceId::EMPTY);
        }
        assert_eq!(TraceId::confirmed(u32::MAX), TraceId::EMPTY);
        assert!(TraceId::EMPTY.frames().is_empty());
    }
}
