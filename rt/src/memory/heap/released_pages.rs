//! Finds each stretch whose slots are all in the quarantine, and has it made hollow.
//!
//! Catching a use after free takes a block's address and history, but not its contents. So a program
//! need hold little more than the pages that it still uses. Small pages are dear to give back and to
//! fault in again, so without huge pages they stay.

use super::class::{self, Class};
use super::huge_pages;
use super::slot_set::Group;
use super::stretch::{Stretch, numbers_under};
#[cfg(test)]
use crate::sys::memory::HUGE_PAGE;

#[derive(Clone, Copy, Default)]
struct Page {
    /// How many of the slots that overlap it are in the quarantine.
    waiting: u32,
    /// How many have come since it was last given back.
    arrivals: u32,
    /// The memory that it saves by being hollow.
    saved: u32,
}

pub struct ReleasedPages {
    pages: [Vec<Page>; class::COUNT],
    bytes: usize,
}

impl ReleasedPages {
    pub const fn new() -> ReleasedPages {
        ReleasedPages { pages: [const { Vec::new() }; class::COUNT], bytes: 0 }
    }

    /// The memory that this saves at present.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts slots that have entered the quarantine. They must not leave it during the call.
    pub fn add(&mut self, class: Class, groups: &[Group]) {
        let pages = &mut self.pages[class.index()];
        for_each_share(class, groups, |number, count| {
            if number >= pages.len() {
                pages.resize(number + 1, Page::default());
            }
            let (page, stretch) = (&mut pages[number], Stretch { class, number });
            let slots = stretch.slots();
            page.waiting += count;
            page.arrivals = page.arrivals.saturating_add(count);
            // A few slots that come and go must not have the whole page cleared each time.
            let is_due =
                page.waiting as usize == slots.len() && page.arrivals as usize > slots.len() / 2;
            if is_due && huge_pages::prepare_to_hollow(stretch) {
                (page.arrivals, page.saved) = (0, stretch.make_hollow() as u32);
                self.bytes += page.saved as usize;
            }
        });
    }

    /// Discounts slots that are about to leave the quarantine.
    pub fn remove(&mut self, class: Class, groups: &[Group]) {
        for_each_share(class, groups, |number, count| {
            let page = &mut self.pages[class.index()][number];
            page.waiting -= count;
            self.bytes -= std::mem::take(&mut page.saved) as usize;
        });
    }
}

#[cfg(test)]
impl ReleasedPages {
    pub fn audit<'a>(&self, waiting: impl Iterator<Item = &'a (Class, Box<[Group]>)>) {
        let mut counts = self.pages.each_ref().map(|pages| vec![0; pages.len()]);
        for (class, groups) in waiting {
            for slot in groups.iter().flat_map(|group| group.slots()) {
                let start = slot as usize * class.slot_size();
                let pages = start / HUGE_PAGE..=(start + class.slot_size() - 1) / HUGE_PAGE;
                counts[class.index()][pages].iter_mut().for_each(|count| *count += 1);
            }
        }
        let mut bytes = 0;
        for (class, counts) in Class::all().zip(counts) {
            for (number, page) in self.pages[class.index()].iter().enumerate() {
                assert_eq!(page.waiting, counts[number]);
                let slots = Stretch { class, number }.slots();
                assert!(page.saved == 0 || page.waiting as usize == slots.len());
                bytes += page.saved as usize;
            }
        }
        assert_eq!(self.bytes, bytes);
    }
}

/// Visits each page's number with how many of these slots overlap it, perhaps in several parts.
#[inline(always)]
fn for_each_share(class: Class, groups: &[Group], mut visit: impl FnMut(usize, u32)) {
    let pages_of = |slots| numbers_under(class, slots);
    for group in groups {
        let pages = pages_of(group.span());
        if pages.len() == 1 {
            visit(pages.start, group.len());
        } else {
            group.slots().flat_map(|slot| pages_of(slot..slot + 1)).for_each(|page| visit(page, 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    #[test]
    fn a_page_is_full_only_with_every_slot_that_overlaps_it() {
        for class in Class::all() {
            let slots = Stretch { class, number: 3 }.slots();
            let share_of = |slots: Range<u32>| {
                let (mut groups, mut share) = (Vec::new(), 0);
                slots.for_each(|slot| Group::append(&mut groups, slot));
                for_each_share(class, &groups, |page, count| share += count * u32::from(page == 3));
                share as usize
            };
            assert!(slots.start as usize * class.slot_size() <= 3 * HUGE_PAGE);
            assert!(slots.end as usize * class.slot_size() >= 4 * HUGE_PAGE);
            assert_eq!(share_of(0..slots.end + 100), slots.len());
            assert_eq!(share_of(slots.start + 1..slots.end + 100), slots.len() - 1);
            assert_eq!(share_of(0..slots.end - 1), slots.len() - 1);
        }
    }
}
