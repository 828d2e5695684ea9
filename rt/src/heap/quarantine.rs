//! Keeps released blocks out of use for a while, first in, first out.
//!
//! The budget counts all the memory that a waiting block keeps: its slot, shadow, record and place
//! in the queue.
//!
//! Blocks come and go in generations. Neighbours that were released at slightly different times meet
//! again in theirs, so the queue stays small, and the heap does not crumble into single slots.

use std::collections::VecDeque;
use std::mem;

use coretrace_abi::shadow::GRANULE;

use super::class::{self, Class};
use super::slot::RECORD_SIZE;
use super::slot_set::{Group, SlotSet};
use super::{large, pool};
use crate::lock::{Lock, RawLock};
use crate::settings;

/// How many fill the budget.
pub const GENERATIONS: usize = 32;

#[derive(Default)]
struct Generation {
    slots: Vec<(Class, Box<[Group]>)>,
    mappings: Vec<large::Released>,
    bytes: usize,
}

struct Queue {
    /// Oldest first.
    closed: VecDeque<Generation>,
    closed_bytes: usize,
    /// Its slots are in `open_slots` until it is closed.
    open: Generation,
    open_slots: [SlotSet; class::COUNT],
}

static QUEUE: Lock<Queue> = Lock::new(Queue {
    closed: VecDeque::new(),
    closed_bytes: 0,
    open: Generation { slots: Vec::new(), mappings: Vec::new(), bytes: 0 },
    open_slots: [const { SlotSet::new() }; class::COUNT],
});

pub fn lock() -> &'static RawLock {
    QUEUE.raw()
}

#[inline(always)]
pub fn cost_of_slot(class: Class) -> usize {
    class.slot_size() + class.slot_size() / GRANULE + RECORD_SIZE
}

/// `bytes` is the sum of their costs.
pub fn admit_slots<'a>(slots: impl Iterator<Item = (Class, &'a [Group])>, bytes: usize) {
    admit(bytes, |queue| {
        for (class, groups) in slots {
            groups.iter().for_each(|&group| queue.open_slots[class.index()].insert(group));
        }
    });
}

pub fn admit_mapping(mapping: large::Released, bytes: usize) {
    admit(bytes, |queue| queue.open.mappings.push(mapping));
}

fn admit(bytes: usize, add: impl FnOnce(&mut Queue)) {
    let budget = settings::get().quarantine_bytes;
    let mut evicted = QUEUE.with(|queue| {
        add(queue);
        queue.open.bytes += bytes;
        if queue.open.bytes > budget / GENERATIONS {
            queue.close_generation();
        }
        queue.evict_over(budget)
    });
    while let Some(Generation { slots, mappings, .. }) = evicted {
        slots.into_iter().for_each(|(class, groups)| pool::give(class, groups.into_iter()));
        mappings.into_iter().for_each(large::unmap);
        evicted = QUEUE.with(|queue| queue.evict_over(budget));
    }
}

impl Queue {
    fn close_generation(&mut self) {
        let mut generation = mem::take(&mut self.open);
        for (class, set) in Class::all().zip(&mut self.open_slots).filter(|(_, set)| set.len() > 0)
        {
            let groups = set.take_all();
            generation.bytes += size_of_val(&*groups);
            generation.slots.push((class, groups));
        }
        self.closed_bytes += generation.bytes;
        self.closed.push_back(generation);
    }

    /// The oldest generation, if the queue holds more than `budget` bytes.
    fn evict_over(&mut self, budget: usize) -> Option<Generation> {
        let is_over = self.closed_bytes + self.open.bytes > budget;
        let oldest = is_over.then(|| self.closed.pop_front())??;
        self.closed_bytes -= oldest.bytes;
        Some(oldest)
    }
}
