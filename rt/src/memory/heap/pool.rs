//! The free slots of each size class that no thread holds.

use coretrace_abi::shadow::Mark;

use super::class::{self, Class};
use super::huge_pages::{self, Policy};
use super::load::COHORTS;
use super::region::{self, MARGIN};
use super::slot;
use super::slot_set::{Group, SlotSet};
use super::stretch::{self, Stretch};
use crate::base::lock::{Lock, RawLock};
use crate::base::settings;
use crate::memory::shadow;
use crate::sys::memory::{HUGE_PAGE, Pages, page_size};

/// Each class has up to this much mapped in before it is needed.
const LARGEST_SMALL_STEP: usize = 128 << 10;

/// A class may keep free slots worth this fraction of the quarantine in memory: two cohorts.
const IDLE_SHARE: usize = COHORTS / 2;

struct Pool {
    free: SlotSet,
    /// How many of `free` have been through [`Pool::discard_idle_pages`], at most.
    examined: usize,
    /// Slots from this one on have never been handed out.
    first_unused: usize,
    /// Bytes of the region that are accessible.
    committed: usize,
    huge_pages: Policy,
}

static POOLS: [Lock<Pool>; class::COUNT] = [const {
    Lock::new(Pool {
        free: SlotSet::new(),
        examined: 0,
        first_unused: 0,
        committed: 0,
        huge_pages: Policy::new(),
    })
}; class::COUNT];

pub fn locks() -> impl Iterator<Item = &'static RawLock> {
    POOLS.iter().map(Lock::raw)
}

/// Fills the empty `into` with a batch of slots, or with none if memory has run out.
pub fn take(class: Class, into: &mut Vec<u32>) {
    POOLS[class.index()].with(|pool| {
        if pool.free.len() == 0 {
            pool.carve(class, into);
        } else {
            into.resize(class.batch().min(pool.free.len()), 0);
            pool.free.take_lowest(into);
            stretch::restore_under(class, into);
            pool.examined = pool.examined.min(pool.free.len());
        }
    });
}

/// The index from which on no slot of the class has ever held a block.
pub fn slots_used(class: Class) -> u32 {
    POOLS[class.index()].with(|pool| pool.first_unused as u32)
}

pub fn give(class: Class, groups: impl Iterator<Item = Group>) {
    POOLS[class.index()].with(|pool| {
        groups.for_each(|group| pool.free.insert(group));
        pool.discard_idle_pages(class);
    });
}

impl Pool {
    /// Slots that leave the quarantine pile up here once the program has moved on to other sizes.
    /// Without this, each class could keep as much memory as the whole quarantine.
    fn discard_idle_pages(&mut self, class: Class) {
        let (budget, added) = (settings::get().quarantine.bytes, self.free.len() - self.examined);
        // The second bound keeps the search at a constant cost for each slot.
        if budget == 0
            || added * class.slot_size() < budget / IDLE_SHARE
            || added < self.examined / IDLE_SHARE
        {
            return;
        }
        self.free.for_each_range(|slots| slot::discard(class, slots));
        self.examined = self.free.len();
    }

    fn carve(&mut self, class: Class, into: &mut Vec<u32>) {
        let first = self.first_unused.max(region::first_slot(class) as usize);
        let end = first + class.batch();
        if self.commit(class, end * class.slot_size() + MARGIN) {
            self.first_unused = end;
            // Slots are taken from the back, and should come out in ascending order.
            into.extend((first as u32..end as u32).rev());
        }
    }

    fn commit(&mut self, class: Class, needed: usize) -> bool {
        if needed <= self.committed {
            return true;
        }
        let step =
            (self.committed / 16 + 1).next_power_of_two().clamp(page_size(), LARGEST_SMALL_STEP);
        let wants_huge_pages = needed > huge_pages::threshold();
        let end = needed.next_multiple_of(if wants_huge_pages { HUGE_PAGE } else { step });
        if end > region::length() {
            return false;
        }
        let added = region::part(class, self.committed..end);
        if added.commit().is_err() {
            return false;
        }
        let (mut has_pages, mut has_shadow, mut has_records) = (false, false, false);
        if wants_huge_pages {
            let stretch = Stretch { class, number: end / HUGE_PAGE - 1 };
            has_pages = self.huge_pages.back(stretch);
            (has_shadow, has_records) = stretch.take_spare_tables();
        }
        // Mapping pages in at once costs less than a fault for each. Slots that span pages may never be
        // touched in full.
        if !has_pages && class.slot_size() <= page_size() {
            Pages::populate(added.range());
        }
        if !has_records {
            slot::populate_records(class, self.committed..end);
        }
        if !has_shadow {
            Pages::populate(shadow::address_of(added.start)..shadow::address_of(added.range().end));
        }
        shadow::paint_mark(added.range(), Mark::HeapRedzone);
        self.committed = end;
        true
    }
}

/// Starts the class's part of a census.
#[cfg(test)]
pub fn audit(class: Class, census: &mut super::validator::Census) {
    POOLS[class.index()].with(|pool| {
        let carved = (region::first_slot(class) as usize).min(pool.first_unused)..pool.first_unused;
        assert!(carved.is_empty() || carved.end * class.slot_size() + MARGIN <= pool.committed);
        census.open(class, carved, pool.committed);
        let mut free = Vec::new();
        pool.free.for_each_range(|slots| free.extend(slots));
        assert!(pool.free.len() == free.len() && pool.examined <= free.len());
        census.count(class, free, super::validator::Place::Free);
    });
}
