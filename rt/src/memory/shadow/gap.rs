//! The shadow of the shadow's own range. It is inaccessible, so that a wild pointer into that range is
//! reported, and does not reach the shadow.
//!
//! A program can put memory of its own in the range, at a fixed address. That needs a shadow like any other,
//! so the pages of the gap that describe it are opened for good.

use std::iter::once;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize};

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
/// For each stretch of the shadow's range, whether it has a shadow. Few programs ever need this.
static OPENED: OnceLock<&[AtomicBool]> = OnceLock::new();
/// Other threads may have faulted just before a page was opened. A real fault would come for ever.
static RETRIES_LEFT: AtomicIsize = AtomicIsize::new(0);

#[inline(always)]
fn is_in_shadow(address: usize) -> bool {
    address.wrapping_sub(OFFSET) <= granule_mask()
}

/// Whether an address is in the shadow's range, and has no shadow of its own.
#[inline(always)]
pub fn guards(address: usize) -> bool {
    let is_opened = |all: &&[AtomicBool]| {
        all.get((address - OFFSET) / STRETCH).is_some_and(|it| it.load(Acquire))
    };
    is_in_shadow(address) && IS_CLOSED.load(Acquire) && !OPENED.get().is_some_and(is_opened)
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
pub(super) fn close(others: &[Range<usize>]) {
    if others.iter().any(|other| overlap(other, &first_page())) {
        return;
    }
    paint_mark(described_by(&first_page()), GUARD);
    IS_CLOSED.store(true, Release);
    let parts = subtract(once(range()), others.to_vec());
    match parts.into_iter().try_for_each(|part| Pages::inside(part).make_inaccessible()) {
        Ok(()) => others.iter().for_each(make_way_for),
        Err(_) => open_all(),
    }
}

pub fn open_all() {
    if !IS_CLOSED.load(Acquire) {
        return;
    }
    // What the loader has put in the gap keeps its rights.
    let others = memory_map::mappings().unwrap_or_default().into_iter();
    let others = others.filter(|it| !it.is_inaccessible).map(|it| it.range);
    open(range(), others.collect());
    clear(described_by(&first_page()));
    IS_CLOSED.store(false, Release);
}

/// Gives a shadow to pages that the program has mapped or unmapped.
pub fn make_way_for(pages: &Range<usize>) {
    if !overlap(pages, &whole()) || !IS_CLOSED.load(Acquire) {
        return;
    }
    let Some(opened) = opened() else { return open_all() };
    let (start, end) = (pages.start.max(OFFSET), pages.end.min(whole().end));
    let shadow = address_of(start) / page_size() * page_size()
        ..(address_of(end - 1) + 1).next_multiple_of(page_size());
    let described = described_by(&shadow);
    let stretches = &opened[(described.start - OFFSET) / STRETCH..][..described.len() / STRETCH];
    if stretches.iter().all(|it| it.load(Acquire)) {
        return;
    }
    if guards(OFFSET) && described.contains(&OFFSET) && !overlap(pages, &first_page()) {
        clear(described_by(&first_page()));
    }
    open(shadow, vec![pages.clone()]);
    stretches.iter().for_each(|it| it.store(true, Release));
}

fn opened() -> Option<&'static [AtomicBool]> {
    if OPENED.get().is_none() {
        let Pages { start, length } = Pages::isolated(whole().len() / STRETCH).ok()?;
        // SAFETY: the pages are new, zero and never unmapped.
        _ = OPENED.set(unsafe { std::slice::from_raw_parts(start as _, length) });
    }
    OPENED.get().copied()
}

fn open(shadow: Range<usize>, except: Vec<Range<usize>>) {
    RETRIES_LEFT.store(1024, Relaxed);
    for part in subtract(once(shadow), except) {
        // This fails only where the program has unmapped the shadow itself.
        _ = Pages::inside(part).commit();
    }
}

/// Whether an address is guarded and wild. If the program has mapped it unseen, it gets its shadow now.
#[inline]
pub fn is_wild(address: usize) -> bool {
    guards(address) && !keeping_errno(|| open_if_mapped(address))
}

#[cold]
fn open_if_mapped(address: usize) -> bool {
    let may_list = !lock::any_held();
    let is_closed_page = range().contains(&address) && guards((address - OFFSET) * GRANULE);
    let is_ours = || {
        let own = may_list.then(memory_map::sparse_ranges).and_then(Result::ok);
        own.is_none_or(|own| own.is_empty() || own.iter().any(|it| it.contains(&address)))
    };
    if !is_readable(address) || !is_closed_page && is_ours() {
        return false;
    }
    let all = may_list.then(memory_map::mappings).and_then(Result::ok).unwrap_or_default();
    let mapping = all.into_iter().map(|it| it.range).find(|it| it.contains(&address));
    make_way_for(&mapping.unwrap_or(address..address + 1));
    true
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
