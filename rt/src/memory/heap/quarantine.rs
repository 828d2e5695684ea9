//! Keeps released blocks out of use for a while, first in, first out.
//!
//! The budget bounds two sums. One is of the blocks' sizes, which is all that AddressSanitizer counts.
//! The other is of the memory that they keep: slots, shadow, records and places in the queue.
//!
//! Blocks come and go in cohorts. Neighbours that were released at slightly different times meet
//! again in theirs, so the queue stays small, and the heap does not crumble into single slots.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use super::class::{self, Class};
use super::load::{COHORTS, Load};
use super::released_pages::ReleasedPages;
use super::slot_set::{Group, SlotSet};
use super::{large, pool};
use crate::base::lock::{self, Lock, RawLock};
use crate::base::settings::{self, Budget};
use crate::base::sync::AtomicBool;
use crate::sys::signal::with_signals_deferred;

#[derive(Default)]
struct Cohort {
    slots: Vec<(Class, Box<[Group]>)>,
    mappings: Vec<large::Released>,
    load: Load,
}

struct Queue {
    /// The cohorts that take no more blocks, oldest first.
    closed: VecDeque<Cohort>,
    closed_load: Load,
    /// The pages that were given back, among the closed cohorts' slots.
    released_pages: ReleasedPages,
    /// Its slots are in `open_slots` until it is closed.
    open: Cohort,
    open_slots: [SlotSet; class::COUNT],
}

static QUEUE: Lock<Queue> = Lock::new(Queue {
    closed: VecDeque::new(),
    closed_load: Load::NONE,
    released_pages: ReleasedPages::new(),
    open: Cohort { slots: Vec::new(), mappings: Vec::new(), load: Load::NONE },
    open_slots: [const { SlotSet::new() }; class::COUNT],
});

pub fn lock() -> &'static RawLock {
    QUEUE.raw()
}

pub fn admit_slots<'a>(slots: impl Iterator<Item = (Class, &'a [Group])>, load: Load) {
    admit(load, |queue| {
        for (class, groups) in slots {
            groups.iter().for_each(|&group| queue.open_slots[class.index()].insert(group));
        }
    });
}

pub fn admit_mapping(mapping: large::Released, load: Load) {
    admit(load, |queue| queue.open.mappings.push(mapping));
}

fn admit(load: Load, add: impl FnOnce(&mut Queue)) {
    let budget = settings::get().quarantine;
    with_signals_deferred(|| {
        let is_due = QUEUE.with(|queue| {
            add(queue);
            queue.open.load = queue.open.load + load;
            if queue.open.load.held.max(queue.open.load.sizes) > budget.bytes / COHORTS {
                queue.close_cohort();
            }
            queue.is_over(budget)
        });
        if is_due {
            evict_while(|queue| queue.is_over(budget));
        }
    });
}

/// Eviction takes the pools' locks, so it is put off while the thread holds any lock.
static IS_EVICTION_OWED: AtomicBool = AtomicBool::new(false);

/// Makes up for an eviction that was put off, since no later admission may come to do that.
pub fn evict_if_owed() {
    if IS_EVICTION_OWED.load(Relaxed) && IS_EVICTION_OWED.swap(false, Relaxed) {
        evict_while(|queue| queue.is_over(settings::get().quarantine));
    }
}

pub fn evict_all() {
    QUEUE.with_signals_deferred(Queue::close_cohort);
    evict_while(|_| true);
}

fn evict_while(is_due: impl Fn(&Queue) -> bool) {
    if lock::any_held() {
        return IS_EVICTION_OWED.store(true, Relaxed);
    }
    let next = || QUEUE.with(|queue| is_due(queue).then(|| queue.take_oldest())?);
    with_signals_deferred(|| {
        while let Some(Cohort { slots, mappings, .. }) = next() {
            for (class, groups) in slots {
                pool::give(class, groups.into_iter());
            }
            for mapping in mappings {
                large::unmap(mapping);
            }
        }
    });
}

impl Queue {
    fn close_cohort(&mut self) {
        let mut cohort = mem::take(&mut self.open);
        for (class, set) in Class::all().zip(&mut self.open_slots).filter(|(_, set)| set.len() > 0)
        {
            let groups = set.take_all();
            cohort.load.held += size_of_val(&*groups);
            self.released_pages.add(class, &groups);
            cohort.slots.push((class, groups));
        }
        self.closed_load = self.closed_load + cohort.load;
        self.closed.push_back(cohort);
    }

    /// Whether the oldest cohort must leave.
    fn is_over(&self, budget: Budget) -> bool {
        let Load { sizes, held } = self.closed_load + self.open.load;
        self.closed.front().is_some_and(|oldest| {
            sizes - oldest.load.sizes >= budget.bytes
                || held - self.released_pages.bytes() > budget.memory
        })
    }

    fn take_oldest(&mut self) -> Option<Cohort> {
        let oldest = self.closed.pop_front()?;
        self.closed_load = self.closed_load - oldest.load;
        oldest.slots.iter().for_each(|(class, groups)| self.released_pages.remove(*class, groups));
        Some(oldest)
    }
}

/// Counts the slots that wait, and returns the starts of the mappings that do.
#[cfg(test)]
pub fn audit(census: &mut super::validator::Census) -> Vec<usize> {
    QUEUE.with(|queue| {
        let of_mappings = |cohort: &Cohort| {
            cohort.mappings.iter().fold(Load::NONE, |sum, mapping| sum + mapping.load())
        };
        let mut closed_load = Load::NONE;
        for cohort in &queue.closed {
            let mut load = of_mappings(cohort);
            for (class, groups) in &cohort.slots {
                load = load + census.count_released(*class, groups);
                load.held += size_of_val(&**groups);
            }
            assert_eq!(cohort.load, load);
            closed_load = closed_load + load;
        }
        assert_eq!(queue.closed_load, closed_load);
        queue.released_pages.audit(queue.closed.iter().flat_map(|cohort| &cohort.slots));

        let mut open_load = of_mappings(&queue.open);
        for (class, set) in Class::all().zip(&queue.open_slots) {
            let mut groups = Vec::new();
            set.for_each_range(|slots| groups.extend(slots.map(Group::of)));
            open_load = open_load + census.count_released(class, &groups);
        }
        assert_eq!(queue.open.load, open_load);
        assert!(!queue.is_over(settings::get().quarantine));

        let all = queue.closed.iter().chain([&queue.open]);
        all.flat_map(|cohort| &cohort.mappings).map(large::Released::start).collect()
    })
}
