//! A thread's own free slots and its latest releases, which it uses without a lock.

use std::cell::Cell;
use std::mem;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::class::{self, Class};
use super::quarantine::{self, Batch, Held};
use super::slot::Slot;
use super::{large, pool};
use crate::lock::{Lock, RawLock};
use crate::{settings, thread};

/// Far enough ahead that a slot has arrived from memory when its turn comes.
const PREFETCH_DISTANCE: usize = 3;

pub struct Cache {
    free: [Vec<u32>; class::COUNT],
    released: Batch,
}

impl Cache {
    const fn new() -> Cache {
        Cache { free: [const { Vec::new() }; class::COUNT], released: Batch::new() }
    }

    #[inline(always)]
    pub fn take(&mut self, class: Class) -> Option<Slot> {
        let free = &mut self.free[class.index()];
        if free.is_empty() {
            pool::take(class, free);
        }
        let index = free.pop()?;
        if let Some(&index) = free.get(free.len().saturating_sub(PREFETCH_DISTANCE)) {
            Slot { class, index }.prefetch();
        }
        Some(Slot { class, index })
    }

    #[inline(always)]
    pub fn quarantine(&mut self, held: Held) {
        let budget = settings::get().quarantine_bytes;
        if budget == 0 {
            return self.reuse(held);
        }
        self.released.push(held);
        if self.released.is_full(budget) {
            self.hand_in_released(budget);
        }
    }

    #[cold]
    fn hand_in_released(&mut self, budget: usize) {
        quarantine::admit(mem::replace(&mut self.released, Batch::new()));
        while let Some(mut oldest) = quarantine::evict_over(budget) {
            oldest.drain().for_each(|held| self.reuse(held));
            self.released = oldest;
        }
    }

    #[inline(always)]
    fn reuse(&mut self, held: Held) {
        match held {
            Held::Slot { class, index } => {
                let free = &mut self.free[class.index()];
                free.push(index);
                if free.len() > 2 * class.batch() {
                    pool::give(class, free.drain(..class.batch()));
                }
            }
            Held::Mapping(mapping) => large::unmap(mapping),
        }
    }

    fn give_everything_back(&mut self) {
        self.hand_in_released(settings::get().quarantine_bytes);
        for (class, free) in Class::all().zip(&mut self.free).filter(|(_, free)| !free.is_empty()) {
            pool::give(class, free.drain(..));
        }
    }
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
    /// Empty while in use, so that a signal handler which allocates does not find it half updated.
    cache: Cell<Option<Box<Cache>>>,
    shared_calls: Cell<u8>,
}

impl CacheSlot {
    #[inline(always)]
    pub fn with<R>(&self, body: impl FnOnce(&mut Cache) -> R) -> R {
        let Some(mut cache) = self.cache.take() else { return self.with_shared(body) };
        // The fences keep the compiler from dropping the stores that only a signal handler sees.
        compiler_fence(SeqCst);
        let result = body(&mut cache);
        compiler_fence(SeqCst);
        mem::forget(self.cache.replace(Some(cache)));
        result
    }

    #[cold]
    #[inline(never)]
    fn with_shared<R>(&self, body: impl FnOnce(&mut Cache) -> R) -> R {
        let calls = self.shared_calls.replace(self.shared_calls.get().saturating_add(1));
        if calls == CALLS_TO_EARN_A_CACHE && thread::clean_up_at_exit() {
            self.cache.set(Some(Box::new(Cache::new())));
        }
        SHARED.with(body)
    }

    pub fn retire(&self) {
        self.shared_calls.set(u8::MAX);
        if let Some(mut cache) = self.cache.take() {
            cache.give_everything_back();
        }
    }
}
