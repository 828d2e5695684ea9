//! Decides which parts of a class's region get huge pages.
//!
//! A huge page costs a tenth of the time of its small pages, but all of their memory. That is wasted
//! on blocks that the program barely touches, such as fiber stacks and buffers sized for the worst
//! case. Only small pages show what was touched, so a class of wide slots earns huge pages by filling
//! a stretch of small ones, and has to do so again at growing intervals.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::class::Class;
use super::region;
use super::stretch::Stretch;
use crate::base::settings;
use crate::sys::memory::{HUGE_PAGE, PAGE, Pages, page_size};

/// Whether the kernel gave a huge page when last asked for one.
static ARE_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// How many huge pages one filled stretch earns. The longest run bounds both the memory that is wasted
/// when a program changes its habits, and the share of small pages when it does not.
const FIRST_RUN: u32 = 4;
const LONGEST_RUN: u32 = 32;

/// Small programs should stay small, so a class gets huge pages only once it has grown this far.
/// Without a quarantine, memory is what the user is short of, and the last page may be mostly unused.
pub fn threshold() -> usize {
    if settings::get().quarantine.bytes > 0 { HUGE_PAGE } else { 16 * HUGE_PAGE }
}

/// What a class has shown of its blocks so far.
pub struct Policy {
    /// The length of the current run of huge pages, or zero if the last small ones were not filled.
    run: u32,
    /// How many of them have been made.
    made: u32,
    is_on_small_pages: bool,
}

impl Policy {
    pub const fn new() -> Policy {
        Policy { run: 0, made: 0, is_on_small_pages: true }
    }

    /// Chooses the pages for a stretch that is still untouched, and says whether it put them in.
    pub fn back(&mut self, stretch: Stretch) -> bool {
        let Stretch { class, number } = stretch;
        if class.is_wide() && !self.has_earned_one(class, number * HUGE_PAGE) {
            stretch.pages().allow_huge_pages(false);
            return false;
        }
        stretch.take_spare_slots() || {
            let is_huge = stretch.pages().make_huge();
            ARE_AVAILABLE.store(is_huge, Relaxed);
            is_huge
        }
    }

    fn has_earned_one(&mut self, class: Class, offset: usize) -> bool {
        if self.is_on_small_pages {
            // The last slot is the one being handed out, and the one before it may not be filled yet.
            let settled = (offset - 2 * class.slot_size()) / page_size() * page_size();
            let was_filled = is_filled(region::part(class, offset - HUGE_PAGE..settled));
            self.run = if was_filled { (2 * self.run).clamp(FIRST_RUN, LONGEST_RUN) } else { 0 };
            self.made = 0;
        }
        self.is_on_small_pages = self.made == self.run;
        self.made += 1;
        !self.is_on_small_pages
    }
}

/// Whether most of the pages were touched. A block takes at least four fifths of its slot, so full
/// ones pass easily.
fn is_filled(pages: Pages) -> bool {
    3 * pages.resident_bytes() >= 2 * pages.length
}

/// Whether making the stretch hollow is cheap, as it will return in few pages. One that has small pages
/// and turns out to have been filled is changed over for that.
pub fn prepare_to_hollow(stretch: Stretch) -> bool {
    let (pages, is_wide) = (stretch.pages(), stretch.class.is_wide());
    let is_cheap = ARE_AVAILABLE.load(Relaxed) || page_size() > PAGE;
    let is_due = is_cheap && (!is_wide || is_filled(pages));
    if is_due && (is_wide || stretch.number * HUGE_PAGE < threshold()) {
        pages.allow_huge_pages(true);
    }
    is_due
}
