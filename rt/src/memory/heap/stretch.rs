//! A huge page's worth of a class's slots, with their shadow and records.
//!
//! A stretch whose slots are all in the quarantine is made hollow: its pages go to
//! `spare_stretches`, its shadow is shared (`freed_shadow`), and its records go into the `archive`. It
//! gets memory again before any of its slots is handed out.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

use super::class::{self, Class};
use super::load::Load;
use super::spare_stretches::{self, Part};
use super::{freed_shadow, new_block, region, slot};
use crate::sys::memory::{HUGE_PAGE, Pages, page_size};
use crate::sys::thread;

/// The kernel does not merge moved pages with their neighbours, so each stretch that has had some takes
/// up to five of the process's 65,000 mappings.
const MOST_REMAPPED: usize = 1024;

static REMAPPED: AtomicUsize = AtomicUsize::new(0);

/// The bits of a stretch's state. The quarantine's lock covers them while all its slots are there, and
/// otherwise the lock of its pool does.
mod state {
    /// It counts towards [`super::MOST_REMAPPED`].
    pub const REMAPPED: u8 = 1 << 0;
    pub const HOLLOW: u8 = 1 << 1;
    pub const SHARES_SHADOW: u8 = 1 << 2;
    pub const LACKS_RECORDS: u8 = 1 << 3;
}

static STATES: AtomicPtr<AtomicU8> = AtomicPtr::new(std::ptr::null_mut());

pub fn map() -> std::io::Result<()> {
    STATES.store(Pages::isolated(class::COUNT * region::length() / HUGE_PAGE)?.start as _, Relaxed);
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Stretch {
    pub class: Class,
    pub number: usize,
}

/// The numbers of the stretches that these slots overlap.
#[inline(always)]
pub fn numbers_under(class: Class, slots: Range<u32>) -> Range<usize> {
    let [start, end] = [slots.start, slots.end].map(|slot| slot as usize * class.slot_size());
    start / HUGE_PAGE..(end - 1) / HUGE_PAGE + 1
}

/// Call before these free slots, which are in descending order, are handed out.
pub fn restore_under(class: Class, slots: &[u32]) {
    let (Some(&highest), Some(&lowest)) = (slots.first(), slots.last()) else { return };
    let restore = |number| Stretch { class, number }.restore();
    match numbers_under(class, lowest..highest + 1) {
        numbers if numbers.len() == 1 => restore(numbers.start),
        _ => slots.iter().flat_map(|&slot| numbers_under(class, slot..slot + 1)).for_each(restore),
    }
}

/// The slots, among the class's first `count`, that are in hollow stretches and so hold no live block.
pub fn hollow_slots(class: Class, count: u32) -> impl Iterator<Item = Range<u32>> {
    let whole = count as usize * class.slot_size() / HUGE_PAGE;
    let stretches = (0..whole).map(move |number| Stretch { class, number });
    stretches.filter(|it| it.state().load(Relaxed) & state::HOLLOW != 0).map(Stretch::slots)
}

impl Stretch {
    /// The slots that overlap it and can hold blocks.
    pub fn slots(self) -> Range<u32> {
        let Stretch { class, number } = self;
        let first = class.slots_in(number * HUGE_PAGE).max(region::first_slot(class));
        first..class.slots_in((number + 1) * HUGE_PAGE - 1) + 1
    }

    pub fn pages(self) -> Pages {
        region::part(self.class, self.number * HUGE_PAGE..(self.number + 1) * HUGE_PAGE)
    }

    fn shadow(self) -> Pages {
        freed_shadow::pages_of(&self.pages().range())
    }

    /// Whole pages that hold only its records. Each stretch of a class has as many, so that they can be
    /// exchanged.
    fn records(self) -> Pages {
        let Stretch { class, number } = self;
        let bytes = class.slots_in(HUGE_PAGE) as usize * slot::RECORD_SIZE;
        let first = slot::record_address(class, class.slots_in(number * HUGE_PAGE));
        let length = (bytes / page_size()).saturating_sub(1) * page_size();
        Pages { start: first.next_multiple_of(page_size()), length }
    }

    fn state(self) -> &'static AtomicU8 {
        assert!(self.number < region::length() / HUGE_PAGE);
        // SAFETY: the table has a state for each stretch, and zero is a valid one.
        unsafe { &*STATES.load(Relaxed).add(self.number * class::COUNT + self.class.index()) }
    }

    fn may_remap(self) -> bool {
        let take = |taken| (taken < MOST_REMAPPED).then_some(taken + 1);
        self.state().load(Relaxed) & state::REMAPPED != 0
            || REMAPPED.fetch_update(Relaxed, Relaxed, take).is_ok() && {
                self.state().fetch_or(state::REMAPPED, Relaxed);
                true
            }
    }

    /// Takes its memory away, and returns how much that saves. All its slots are in the quarantine.
    pub fn make_hollow(self) -> usize {
        let (slots, records, shadow) = (self.slots(), self.records(), self.shadow());
        let (mut state, mut saved) = (state::HOLLOW, HUGE_PAGE);
        let is_archived = slot::set_aside(self.class, slots.clone());
        spare_stretches::strip(Part::Slots, self.pages());
        if is_archived && records.length > 0 {
            spare_stretches::strip(Part::Records, records);
            (state, saved) = (state | state::LACKS_RECORDS, saved + records.length);
        }
        if freed_shadow::is_available() && self.may_remap() {
            // Shadow is clear for a moment after its pages have moved, and another thread could then
            // use a released block unseen.
            if thread::is_alone() {
                spare_stretches::strip(Part::Shadow, shadow);
            }
            state |= state::SHARES_SHADOW;
            saved += if freed_shadow::cover(shadow) { shadow.length } else { 0 };
        }
        self.state().fetch_or(state, Relaxed);
        // The first stretch starts with unused slots, for which the quarantine was never charged.
        let charged = slots.len() * Load::of_slot(self.class, 0).held;
        saved.min(charged) - slots.len() * slot::bytes_set_aside(is_archived)
    }

    /// Gives a hollow stretch memory again. Some of its slots may still be in the quarantine.
    fn restore(self) {
        let state = self.state().load(Relaxed);
        if state & state::HOLLOW == 0 {
            return;
        }
        self.state().store(state & state::REMAPPED, Relaxed);
        self.take_spare_slots();
        if state & state::LACKS_RECORDS != 0
            && !self.take_spare(Part::Records, self.records(), drop)
        {
            Pages::populate(self.records().range());
        }
        if state & state::SHARES_SHADOW != 0
            && !spare_stretches::supply_shadow(self.shadow(), freed_shadow::paint_pages)
        {
            freed_shadow::paint_pages(self.shadow());
        }
    }

    /// Puts spare pages under the slots, none of which holds a live block, and says whether it had any.
    pub fn take_spare_slots(self) -> bool {
        self.take_spare(Part::Slots, self.pages(), |spare| {
            if !new_block::is_always_cleared(self.class) {
                spare.fill(0);
            }
        })
    }

    /// Puts spare pages under the shadow and the records of a new stretch, and says for each whether it
    /// had any. The shadow is still to be painted.
    pub fn take_spare_tables(self) -> (bool, bool) {
        let has_shadow = self.take_spare(Part::Shadow, self.shadow(), drop);
        (has_shadow, self.take_spare(Part::Records, self.records(), drop))
    }

    fn take_spare(self, part: Part, target: Pages, prepare: impl FnOnce(Pages)) -> bool {
        spare_stretches::has(part, target.length)
            && self.may_remap()
            && spare_stretches::supply(part, target, prepare)
    }
}
