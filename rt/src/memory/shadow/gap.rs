//! The shadow of the shadow's own range. It is inaccessible, so that a wild pointer into that range is
//! reported, and does not reach the shadow.
//!
//! A program can put memory of its own in the range, at a fixed address. That needs a shadow like any other,
//! so the pages of the gap that describe it are opened for good.

use std::iter::once;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicPtr, AtomicUsize};

use coretrace_abi::shadow::{GRANULE, Mark};

use super::{OFFSET, address_of, clear, granule_mask, paint_granule, paint_mark, whole};
use crate::base::lock;
use crate::memory::ranges::{overlap, subtract};
use crate::sys::errno::keeping_errno;
use crate::sys::fault::Recovery;
use crate::sys::memory::{PAGE, Pages, is_readable, page_size};
use crate::sys::memory_map;

/// Any mark that is no header and no poison would do.
const GUARD: Mark = Mark::GlobalRedzone;
/// The addresses that one of the smallest pages of the gap describes.
const STRETCH: usize = PAGE * GRANULE;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static IS_SHARED_WITH_PROGRAM: AtomicBool = AtomicBool::new(false);
/// For each stretch of the shadow's range, whether it has a shadow. Few programs ever need this.
static OPENED: AtomicPtr<AtomicBool> = AtomicPtr::new(null_mut());
/// Other threads may have faulted just before a page was opened. A real fault would come for ever.
static RETRIES_LEFT: AtomicIsize = AtomicIsize::new(0);

#[inline(always)]
fn is_in_shadow(address: usize) -> bool {
    address.wrapping_sub(OFFSET) <= granule_mask()
}

#[inline(always)]
fn opened() -> &'static [AtomicBool] {
    let start = OPENED.load(Acquire);
    // SAFETY: `map_opened` has mapped so many zeroes there, for good.
    if start.is_null() {
        &[]
    } else {
        unsafe { std::slice::from_raw_parts(start, stretch_count()) }
    }
}

#[inline(always)]
fn stretch_count() -> usize {
    (granule_mask() + 1) / STRETCH
}

fn map_opened() {
    if opened().is_empty()
        && let Ok(pages) = Pages::isolated(stretch_count())
    {
        _ = OPENED.compare_exchange(null_mut(), pages.start as _, AcqRel, Acquire);
    }
}

/// Whether an address is in the shadow's range, and has no shadow of its own.
#[inline(always)]
pub fn guards(address: usize) -> bool {
    let is_opened =
        || opened().get((address - OFFSET) / STRETCH).is_some_and(|it| it.load(Acquire));
    is_in_shadow(address) && IS_CLOSED.load(Acquire) && !is_opened()
}

/// The address whose shadow says whether this one may be touched. The range's first granule keeps its
/// mark for checked code even if the program owns it, and then counts as ordinary memory.
#[inline(always)]
pub(super) fn substitute(address: usize) -> usize {
    match is_in_shadow(address) {
        true if guards(address) => OFFSET,
        true if address < OFFSET + GRANULE => 0,
        _ => address,
    }
}

/// Call after clearing the shadow of these addresses.
pub(super) fn keep_mark(cleared: &Range<usize>) {
    if cleared.contains(&OFFSET) {
        paint_granule(OFFSET, GUARD);
    }
}

/// This page holds the substitute's byte, so it stays readable, and is marked instead.
fn first_page() -> Range<usize> {
    address_of(OFFSET)..address_of(OFFSET) + page_size()
}

fn described_by(pages: &Range<usize>) -> Range<usize> {
    (pages.start - OFFSET) * GRANULE..(pages.end - OFFSET) * GRANULE
}

pub fn range() -> Range<usize> {
    first_page().end..address_of(whole().end)
}

/// Call once the shadow is mapped around `others`.
pub(super) fn prepare(others: &[Range<usize>]) {
    IS_SHARED_WITH_PROGRAM.fetch_or(!others.is_empty(), Relaxed);
    if !others.iter().any(|other| overlap(other, &first_page())) {
        paint_granule(OFFSET, GUARD);
    }
}

/// The runtime's own mappings, or none if the system does not tell them from the program's.
fn own_mappings() -> Vec<Range<usize>> {
    let listed = (!lock::any_held()).then(memory_map::sparse_ranges);
    listed.and_then(Result::ok).unwrap_or_default()
}

fn parts_of_gap(mappings: Vec<Range<usize>>) -> impl Iterator<Item = Pages> {
    let outside = vec![0..range().start, range().end..usize::MAX];
    subtract(mappings.into_iter(), outside).into_iter().map(Pages::inside)
}

pub fn close() {
    let is_shared = IS_SHARED_WITH_PROGRAM.load(Relaxed);
    let own = if is_shared { own_mappings() } else { Vec::from_iter(once(whole())) };
    let others = subtract(once(whole()), own.clone());
    if !others.iter().any(|other| overlap(other, &first_page())) {
        paint_mark(described_by(&first_page()), GUARD);
        IS_CLOSED.store(true, Release);
        // A part that stays accessible is taken for the program's, and so draws no report.
        parts_of_gap(own).for_each(|part| _ = part.make_inaccessible());
        others.iter().for_each(make_way_for);
    }
}

/// Gives a shadow to pages that the program has mapped or unmapped. A signal handler may call this.
pub fn make_way_for(pages: &Range<usize>) {
    /// Each opening can cost two of the mappings that the kernel allows a process.
    const MOST_OPENINGS: usize = 1000;
    static OPENINGS: AtomicUsize = AtomicUsize::new(0);
    if !overlap(pages, &whole()) {
        return;
    }
    IS_SHARED_WITH_PROGRAM.store(true, Relaxed);
    let (start, end) = (pages.start.max(OFFSET), pages.end.min(whole().end));
    let shadow = address_of(start) / page_size() * page_size()
        ..(address_of(end - 1) + 1).next_multiple_of(page_size());
    let described = described_by(&shadow);
    if !IS_CLOSED.load(Acquire) || !described.clone().step_by(STRETCH).any(guards) {
        return;
    }
    keeping_errno(|| {
        RETRIES_LEFT.store(1024, Relaxed);
        if described.contains(&OFFSET) && guards(OFFSET) && !overlap(pages, &first_page()) {
            clear(described_by(&first_page()));
        }
        // Where the pages lie on their own shadow, they keep their rights.
        let sides =
            [shadow.start..shadow.end.min(pages.start), pages.end.max(shadow.start)..shadow.end];
        let failures = sides.into_iter().filter(|side| !side.is_empty());
        let failures =
            failures.filter(|side| Pages::inside(side.clone()).commit().is_err()).count();
        map_opened();
        let stretches = opened().iter().skip((described.start - OFFSET) / STRETCH);
        stretches.take(described.len() / STRETCH).for_each(|it| it.store(true, Release));
        if failures > 0 || guards(start) || OPENINGS.fetch_add(1, Relaxed) >= MOST_OPENINGS {
            give_up();
        }
    });
}

/// Opens all of the gap, if the runtime can tell which parts of it are still its own.
fn give_up() {
    let own = own_mappings();
    if !own.is_empty() {
        if guards(OFFSET) {
            clear(described_by(&first_page()));
        }
        parts_of_gap(own).for_each(|part| _ = part.commit());
        IS_CLOSED.store(false, Release);
    }
}

/// Whether an address is guarded and wild. If the program has mapped it unseen, it gets its shadow now.
#[inline]
pub fn is_wild(address: usize) -> bool {
    guards(address) && !keeping_errno(|| open_if_mapped(address))
}

#[cold]
fn open_if_mapped(address: usize) -> bool {
    let is_closed_page = range().contains(&address) && guards((address - OFFSET) * GRANULE);
    let is_ours = || {
        let own = own_mappings();
        own.is_empty() || own.iter().any(|it| it.contains(&address))
    };
    if !is_readable(address) || !is_closed_page && is_ours() {
        return false;
    }
    let all =
        (!lock::any_held()).then(memory_map::mappings).and_then(Result::ok).unwrap_or_default();
    let mapping = all.into_iter().map(|it| it.range).find(|it| it.contains(&address));
    make_way_for(&mapping.unwrap_or(address..address + 1));
    !guards(address)
}

/// What to do about a fault at this address.
pub fn judge_fault(address: usize) -> Recovery {
    if !range().contains(&address) {
        Recovery::Unknown
    } else if is_wild((address - OFFSET) * GRANULE) || RETRIES_LEFT.fetch_sub(1, Relaxed) <= 0 {
        Recovery::None
    } else {
        Recovery::Retry
    }
}
