//! The shadow of the shadow's own range. It is inaccessible, so that a wild pointer into that range is
//! reported, and does not reach the shadow.
//!
//! A program can put memory of its own in the range, at a fixed address. That needs a shadow like any other,
//! so the pages of the gap that describe it are opened for good.

use std::iter::once;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};

use coretrace_abi::shadow::{GRANULE, Mark};

use super::opened::{self, STRETCH};
use super::{OFFSET, address_of, clear, granule_mask, paint_granule, paint_mark, whole};
use crate::base::lock;
use crate::memory::ranges::{overlap, subtract};
use crate::sys::errno::keeping_errno;
use crate::sys::fault::Recovery;
use crate::sys::memory::{Pages, is_readable, page_size};
use crate::sys::memory_map;

/// Any mark that is no header and no poison would do.
const GUARD: Mark = Mark::GlobalRedzone;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
/// The span of all that the program is known to have in the shadow's range.
static SEEN_START: AtomicUsize = AtomicUsize::new(usize::MAX);
static SEEN_END: AtomicUsize = AtomicUsize::new(0);
/// The runtime must not write to the first page once the program has mapped over it.
static HAS_FIRST_PAGE: AtomicBool = AtomicBool::new(true);
/// Other threads may have faulted just before a page was opened. A real fault would come for ever.
static RETRIES_LEFT: AtomicIsize = AtomicIsize::new(0);

#[inline(always)]
fn is_in_shadow(address: usize) -> bool {
    address.wrapping_sub(OFFSET) <= granule_mask()
}

/// Whether an address is in the shadow's range, and has no shadow of its own.
#[inline(always)]
pub fn guards(address: usize) -> bool {
    is_in_shadow(address) && IS_CLOSED.load(Acquire) && !opened::contains(address)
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
    if cleared.contains(&OFFSET) && HAS_FIRST_PAGE.load(Relaxed) {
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
    others.iter().for_each(make_way_for);
    keep_mark(&whole());
}

/// The runtime's own mappings, or none if the system does not tell them from the program's.
fn own_mappings() -> Vec<Range<usize>> {
    let listed = (!lock::any_held()).then(memory_map::sparse_ranges);
    listed.and_then(Result::ok).unwrap_or_default()
}

/// Makes the gap inaccessible, around the program's memory. It stays open if that cannot be told apart.
pub fn close() {
    let own = match Pages::inside(range()).is_one_mapping() {
        true => Vec::from_iter(once(whole())),
        false => own_mappings(),
    };
    let seen = SEEN_START.load(Relaxed)..SEEN_END.load(Relaxed);
    let own = subtract(own.into_iter(), Vec::from_iter(once(seen)));
    let others = subtract(once(whole()), own.clone());
    if others.iter().any(|other| overlap(other, &first_page())) || !HAS_FIRST_PAGE.load(Relaxed) {
        return;
    }
    paint_mark(described_by(&first_page()), GUARD);
    IS_CLOSED.store(true, Release);
    for part in subtract(own.into_iter(), vec![0..range().start, range().end..usize::MAX]) {
        // A part that stays accessible is taken for the program's, and so draws no report.
        _ = Pages::inside(part).make_inaccessible();
    }
    others.iter().for_each(make_way_for);
}

/// Gives a shadow to pages that the program has mapped or unmapped. A signal handler may call this.
pub fn make_way_for(pages: &Range<usize>) {
    if !overlap(pages, &whole()) {
        return;
    }
    SEEN_START.fetch_min(pages.start, Relaxed);
    SEEN_END.fetch_max(pages.end, Relaxed);
    HAS_FIRST_PAGE.fetch_and(!overlap(pages, &first_page()), Relaxed);
    let (start, end) = (pages.start.max(OFFSET), pages.end.min(whole().end));
    let shadow = rounded_out(address_of(start)..address_of(end - 1) + 1, page_size());
    if IS_CLOSED.load(Acquire) && described_by(&shadow).step_by(STRETCH).any(guards) {
        keeping_errno(|| open(widened(shadow), pages));
    }
}

fn rounded_out(range: Range<usize>, unit: usize) -> Range<usize> {
    range.start / unit * unit..range.end.next_multiple_of(unit)
}

/// Each opening can cost two of the mappings that the kernel allows a process. So after many of them,
/// whole blocks of the gap are opened, where the program has no memory whose rights would change.
fn widened(shadow: Range<usize>) -> Range<usize> {
    const MOST_EXACT: usize = 1000;
    const BLOCK: usize = 256 << 20;
    static OPENINGS: AtomicUsize = AtomicUsize::new(0);
    let blocks = rounded_out(shadow.clone(), BLOCK);
    let blocks = blocks.start.max(first_page().start)..blocks.end.min(range().end);
    let is_wanted = OPENINGS.fetch_add(1, Relaxed) >= MOST_EXACT;
    if is_wanted && blocks.clone().step_by(STRETCH).all(guards) { blocks } else { shadow }
}

/// Where the program's `pages` lie on their own shadow, they keep their rights.
fn open(shadow: Range<usize>, pages: &Range<usize>) {
    RETRIES_LEFT.store(1024, Relaxed);
    let described = described_by(&shadow);
    if described.contains(&OFFSET) && guards(OFFSET) && HAS_FIRST_PAGE.load(Relaxed) {
        clear(described_by(&first_page()));
    }
    let sides =
        [shadow.start..shadow.end.min(pages.start), pages.end.max(shadow.start)..shadow.end];
    for side in sides.into_iter().filter(|side| !side.is_empty()) {
        // The kernel stops at a hole, which the program may have made.
        if Pages::inside(side.clone()).commit().is_err() {
            side.step_by(page_size())
                .for_each(|at| _ = Pages::inside(at..at + page_size()).commit());
        }
    }
    opened::insert(described);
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
