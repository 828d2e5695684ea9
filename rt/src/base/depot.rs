//! Stores each distinct backtrace once, for good, and names it with 32 bits.
//!
//! A chained hash table that only grows at the heads of its chains. It takes no lock, so it needs no
//! care across `fork`. Backtraces with equal 64-bit hashes count as equal.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::base::callee::Callee;
use crate::base::sync::{AtomicU32, AtomicUsize};
use crate::sys::memory::Pages;

const BUCKET_BITS: u32 = 16;

/// When these 8 GB are full, new backtraces are recorded as empty.
const CAPACITY_WORDS: usize = 1 << 30;

static BUCKETS: [AtomicU32; 1 << BUCKET_BITS] = [const { AtomicU32::new(0) }; 1 << BUCKET_BITS];
static ARENA: AtomicUsize = AtomicUsize::new(0);
/// The first words are left unused, so that no entry has the id of a backtrace without frames.
static WORDS_USED: AtomicUsize = AtomicUsize::new(BacktraceId::COLLECTED.0 as usize + 1);
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// An entry's position in the arena, so later backtraces have larger ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BacktraceId(pub u32);

/// The frames follow it.
#[repr(C)]
struct Entry {
    hash: usize,
    next: u32,
    depth: u16,
    /// An index into [`Callee::ALL`], or one beyond it.
    callee: AtomicU8,
}

const ENTRY_WORDS: usize = size_of::<Entry>() / size_of::<usize>();

pub fn map() -> std::io::Result<()> {
    ARENA.store(Pages::isolated(CAPACITY_WORDS * size_of::<usize>())?.start, Relaxed);
    Ok(())
}

/// Call when code addresses change their meaning, with the change in a digest of that meaning.
/// Backtraces of different generations count as different. Steps that add up to zero lead back to
/// an earlier generation.
pub fn change_generation(step: usize) {
    GENERATION.fetch_add(step, Relaxed);
    invalidate_caches();
}

/// Starts a generation that has never been. Backtraces from now on get the returned id or a larger one.
pub fn start_new_generation() -> BacktraceId {
    change_generation(1);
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

/// Call when the same stack would now give another backtrace.
pub fn invalidate_caches() {
    CACHE_SEED.fetch_add(SEED_STEP, Release);
}

/// Backtraces that are stored from now on get this id or a larger one.
pub fn next_id() -> BacktraceId {
    BacktraceId(WORDS_USED.load(Relaxed).min(CAPACITY_WORDS) as u32)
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
pub fn intern(frames: &[usize]) -> BacktraceId {
    let hash = frames
        .iter()
        .fold(GENERATION.load(Relaxed), |hash, &frame| mix(hash.rotate_left(23), frame));
    find(hash).unwrap_or_else(|| insert(bucket(hash), hash, frames))
}

#[inline(always)]
fn bucket(hash: usize) -> &'static AtomicU32 {
    &BUCKETS[hash >> (usize::BITS - BUCKET_BITS)]
}

#[inline(always)]
fn chain(hash: usize) -> impl Iterator<Item = (BacktraceId, &'static Entry)> {
    // Acquire pairs with the release in `insert`, after which only the callee changes.
    let mut next = bucket(hash).load(Acquire);
    std::iter::from_fn(move || {
        // SAFETY: every id in a chain names a finished entry.
        let entry = (next != 0).then(|| unsafe { &*entry(next) })?;
        Some((BacktraceId(std::mem::replace(&mut next, entry.next)), entry))
    })
}

#[inline(always)]
fn find(hash: usize) -> Option<BacktraceId> {
    chain(hash).find(|(_, entry)| entry.hash == hash).map(|(id, _)| id)
}

/// Stores a new backtrace. Two threads may insert the same backtrace at once, which only wastes an
/// entry.
#[cold]
fn insert(bucket: &AtomicU32, hash: usize, frames: &[usize]) -> BacktraceId {
    let words = ENTRY_WORDS + frames.len();
    let position = WORDS_USED.fetch_add(words, Relaxed);
    // The program's `.preinit_array` runs before the arena is mapped.
    if position + words > CAPACITY_WORDS || ARENA.load(Relaxed) == 0 {
        return BacktraceId::EMPTY;
    }
    let (id, depth) = (position as u32, frames.len() as u16);
    let mut next = bucket.load(Acquire);
    loop {
        // SAFETY: these words are ours alone until the exchange publishes them.
        unsafe {
            entry(id).write(Entry { hash, next, depth, callee: AtomicU8::new(u8::MAX) });
            entry(id).add(1).cast::<usize>().copy_from(frames.as_ptr(), frames.len());
        }
        match bucket.compare_exchange(next, id, Release, Acquire) {
            Ok(_) => return BacktraceId(id),
            Err(head) => next = head,
        }
    }
}

impl BacktraceId {
    pub const EMPTY: BacktraceId = BacktraceId(0);
    /// Where the blocks that a scan found unreachable were released.
    pub const COLLECTED: BacktraceId = BacktraceId(1);

    /// The backtrace with this id, or an empty one if there is none.
    #[cold]
    pub fn confirmed(id: u32) -> BacktraceId {
        let is_stored = || {
            // SAFETY: every word of the arena is readable.
            let hash = unsafe { entry(id).cast::<usize>().read_volatile() };
            chain(hash).any(|(stored, _)| stored.0 == id)
        };
        let is_real = id <= BacktraceId::COLLECTED.0
            || (id as usize) < WORDS_USED.load(Relaxed).min(CAPACITY_WORDS) && is_stored();
        if is_real { BacktraceId(id) } else { BacktraceId::EMPTY }
    }

    /// Notes the function that the innermost frame called. A fast path takes only backtraces that a
    /// slow one has seen, so it need not call this.
    #[inline]
    pub fn note_callee(self, callee: Callee) {
        // A store each time would make threads fight over the entry's cache line.
        if let Some(noted) = self.noted_callee().filter(|it| it.load(Relaxed) != callee as u8) {
            noted.store(callee as u8, Relaxed);
        }
    }

    pub fn callee(self) -> Option<Callee> {
        Callee::ALL.get(usize::from(self.noted_callee()?.load(Relaxed))).copied()
    }

    fn noted_callee(self) -> Option<&'static AtomicU8> {
        // SAFETY: every id but those two names a finished entry.
        (self > BacktraceId::COLLECTED).then(|| unsafe { &(*entry(self.0)).callee })
    }

    pub fn frames(self) -> &'static [usize] {
        let entry = entry(self.0);
        // SAFETY: every id but those two names a finished entry.
        unsafe {
            let depth = if self <= BacktraceId::COLLECTED { 0 } else { (*entry).depth as usize };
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
            assert_eq!(ids.map(BacktraceId::frames), [[0], [1]]);
        });
    }

    #[test]
    fn equal_backtraces_share_an_id_and_others_do_not() {
        crate::lifecycle::startup::ensure_memory();
        let backtraces: Vec<Vec<usize>> =
            (0..100_000).map(|n| vec![0x5000 + n, 0x9000, n % 7]).collect();
        let ids: Vec<BacktraceId> = backtraces.iter().map(|backtrace| intern(backtrace)).collect();
        for (backtrace, id) in backtraces.iter().zip(ids) {
            assert_eq!(intern(backtrace), id);
            assert_eq!(id.frames(), backtrace);
            assert_eq!(BacktraceId::confirmed(id.0), id);
            assert_eq!(BacktraceId::confirmed(id.0 + 1), BacktraceId::EMPTY);
        }
        assert_eq!(BacktraceId::confirmed(u32::MAX), BacktraceId::EMPTY);
        assert!(BacktraceId::EMPTY.frames().is_empty());
    }
}
