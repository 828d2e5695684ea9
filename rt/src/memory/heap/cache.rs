//! A thread's own free slots and its latest releases, which it uses without a lock.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::class::{self, Class};
use super::load::Load;
use super::slot::Slot;
use super::slot_set::Group;
use super::{churn, pool, quarantine};
use crate::base::lock::{Lock, RawLock};
use crate::base::settings;
use crate::sys::thread;
use crate::sys::tls::{self, ThreadLocal};

/// Slots are prefetched this far ahead, so that each has arrived from memory when its turn comes.
const PREFETCH_DISTANCE: usize = 4;

/// A thread keeps at most this share of the quarantine's budget to itself, and at most these bytes.
const BATCHES_PER_BUDGET: usize = 64;
const LARGEST_BATCH: usize = 256 << 10;

/// What a thread holds of one class, in one cache line.
#[repr(align(64))]
struct Shelf {
    /// Free slots are taken from the back.
    free: Vec<u32>,
    released: Vec<Group>,
}

pub struct Cache {
    shelves: [Shelf; class::COUNT],
    /// What the released slots count for in the quarantine, and from when they are handed in.
    released: Load,
    batch_bytes: usize,
}

impl Cache {
    const fn new() -> Cache {
        let shelves = [const { Shelf { free: Vec::new(), released: Vec::new() } }; class::COUNT];
        Cache { shelves, released: Load::NONE, batch_bytes: 0 }
    }

    /// An empty cache. It is copied straight into the box, as the caller's stack may be small.
    fn boxed() -> Box<Cache> {
        static EMPTY: Cache = Cache::new();
        let mut cache = Box::<Cache>::new_uninit();
        // SAFETY: an empty cache owns nothing, so a copy of it is another one.
        unsafe {
            cache.as_mut_ptr().copy_from_nonoverlapping(&EMPTY, 1);
            cache.assume_init()
        }
    }

    #[inline(always)]
    pub fn take(&mut self, class: Class) -> Option<Slot> {
        let free = &mut self.shelves[class.index()].free;
        if free.is_empty() {
            refill(class, free);
        }
        self.take_fast(class)
    }

    #[inline(always)]
    pub fn take_fast(&mut self, class: Class) -> Option<Slot> {
        let free = &mut self.shelves[class.index()].free;
        let slot = Slot::new(class, free.pop()?);
        if let Some(position) = free.len().checked_sub(PREFETCH_DISTANCE) {
            slot.sibling(free[position]).prefetch();
        }
        Some(slot)
    }

    /// Quarantines the slot if that needs neither a lock nor memory, and its block is still live.
    #[inline(always)]
    pub fn quarantine_fast(&mut self, slot: Slot, size: usize) -> Option<()> {
        let load = self.released + Load::of_slot(slot.class, size);
        let released = &mut self.shelves[slot.class.index()].released;
        if load.held > self.batch_bytes || released.len() == released.capacity() || !slot.claim() {
            return None;
        }
        self.released = load;
        // SAFETY: this was tested above, and spares `append` the code that grows the list.
        unsafe { std::hint::assert_unchecked(released.len() < released.capacity()) };
        Group::append(released, slot.index);
        Some(())
    }

    #[inline(always)]
    pub fn quarantine(&mut self, slot: Slot, size: usize) {
        self.released = self.released + Load::of_slot(slot.class, size);
        if self.released.held > self.batch_bytes {
            self.finish_batch(slot);
        } else {
            self.note_released(slot);
        }
    }

    #[inline(always)]
    fn note_released(&mut self, Slot { class, index, .. }: Slot) {
        let released = &mut self.shelves[class.index()].released;
        Group::append(released, index);
        // The fast path asks for room whether or not it needs any.
        released.reserve(1);
    }

    /// Hands a full batch to the quarantine. With no quarantine, each release comes here.
    #[cold]
    #[inline(never)]
    fn finish_batch(&mut self, last: Slot) {
        let budget = settings::get().quarantine.bytes;
        if budget == 0 && self.batch_bytes == 0 {
            self.released = Load::NONE;
            return self.reuse(last);
        }
        self.batch_bytes = (budget / BATCHES_PER_BUDGET).min(LARGEST_BATCH);
        self.note_released(last);
        for (class, shelf) in Class::all().zip(&self.shelves) {
            churn::learn(class, &shelf.released, self.batch_bytes);
        }
        self.hand_in_released();
    }

    pub fn hand_in_released(&mut self) {
        let released = self.shelves.iter().map(|shelf| shelf.released.as_slice());
        quarantine::admit_slots(
            Class::all().zip(released),
            mem::replace(&mut self.released, Load::NONE),
        );
        self.shelves.iter_mut().for_each(|shelf| shelf.released.clear());
    }

    fn reuse(&mut self, Slot { class, index, .. }: Slot) {
        let free = &mut self.shelves[class.index()].free;
        free.push(index);
        if free.len() > 2 * class.batch() {
            pool::give(class, free.drain(..class.batch()).map(Group::of));
        }
    }

    fn give_everything_back(&mut self) {
        self.hand_in_released();
        for (class, Shelf { free, .. }) in Class::all().zip(&mut self.shelves) {
            if !free.is_empty() {
                pool::give(class, free.drain(..).map(Group::of));
            }
        }
    }
}

#[cold]
#[inline(never)]
fn refill(class: Class, free: &mut Vec<u32>) {
    quarantine::evict_if_owed();
    pool::take(class, free);
    let first = free.iter().rev().take(PREFETCH_DISTANCE);
    first.for_each(|&index| Slot::new(class, index).prefetch());
}

/// Serves threads that have no cache of their own at the moment.
static SHARED: Lock<Cache> = Lock::new(Cache::new());

pub fn shared_lock() -> &'static RawLock {
    SHARED.raw()
}

/// The C library makes a few calls after a thread's exit hooks have run. If those were its first,
/// a cache made for them would never be handed back, so a thread earns one by calling more often.
const CALLS_TO_EARN_A_CACHE: u8 = 8;

/// Where a thread keeps its cache; all zeroes at first.
pub struct CacheSlot {
    /// This is empty while the cache is in use, so that a signal handler which allocates does not
    /// find it half updated.
    cache: Cell<Option<Box<Cache>>>,
    shared_calls: Cell<u8>,
}

// SAFETY: the slot is this module's, and all zeroes are its first value.
pub const THREAD_CACHE: ThreadLocal<CacheSlot> = unsafe { ThreadLocal::new(tls::Slot::HeapCache) };

impl CacheSlot {
    #[inline(always)]
    pub fn with<R>(&self, body: impl FnOnce(&mut Cache) -> R) -> R {
        match self.cache.take() {
            Some(cache) => self.lend(cache, body),
            None => self.with_shared(body),
        }
    }

    /// Runs `body` only if the thread has a cache of its own, and so makes no call.
    #[inline(always)]
    pub fn with_own<R>(&self, body: impl FnOnce(&mut Cache) -> Option<R>) -> Option<R> {
        self.lend(self.cache.take()?, body)
    }

    #[inline(always)]
    fn lend<R>(&self, cache: Box<Cache>, body: impl FnOnce(&mut Cache) -> R) -> R {
        // A panic aborts, and so needs no code that drops the cache.
        let mut cache = ManuallyDrop::new(cache);
        // The fences keep the compiler from dropping the stores that only a signal handler sees.
        compiler_fence(SeqCst);
        let result = body(&mut cache);
        compiler_fence(SeqCst);
        mem::forget(self.cache.replace(Some(ManuallyDrop::into_inner(cache))));
        result
    }

    #[cold]
    #[inline(never)]
    fn with_shared<R>(&self, body: impl FnOnce(&mut Cache) -> R) -> R {
        let calls = self.shared_calls.replace(self.shared_calls.get().saturating_add(1));
        if calls == 0 {
            // The leak check must learn of this thread's end, even if it never earns a cache.
            thread::arm_exit_hook();
        }
        if calls == CALLS_TO_EARN_A_CACHE && thread::arm_exit_hook() {
            self.cache.set(Some(Cache::boxed()));
        }
        let result = SHARED.with(body);
        quarantine::evict_if_owed();
        result
    }

    pub fn retire(&self) {
        self.shared_calls.set(u8::MAX);
        if let Some(mut cache) = self.cache.take() {
            cache.give_everything_back();
        }
    }
}

#[cfg(test)]
mod audit {
    use super::super::validator::{Census, Place};
    use super::*;

    impl CacheSlot {
        pub fn grant(&self) {
            self.cache.set(Some(Cache::boxed()));
        }
    }

    impl Cache {
        pub fn audit(&self, census: &mut Census) {
            let mut load = Load::NONE;
            for (class, Shelf { free, released }) in Class::all().zip(&self.shelves) {
                assert!(free.len() <= 2 * class.batch());
                census.count(class, free.iter().copied(), Place::Free);
                load = load + census.count_released(class, released);
            }
            assert_eq!(self.released, load);
            assert!(load.held <= self.batch_bytes);
        }

        pub fn audit_shared(census: &mut Census) {
            SHARED.with(|cache| cache.audit(census));
        }
    }
}
