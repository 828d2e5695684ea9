//! The shadow of the shadow's own range. While it is inaccessible, a wild pointer into that range is
//! reported, and does not reach the shadow.
//!
//! A program can put memory of its own in the range, at a fixed address. That needs a shadow like any other,
//! so the gap is then opened for good.

use std::iter::once;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};

use coretrace_abi::shadow::{GRANULE, Mark};

use super::{OFFSET, address_of, clear, paint_mark, whole};
use crate::base::lock;
use crate::memory::ranges::{overlap, subtract};
use crate::sys::errno::keeping_errno;
use crate::sys::fault::Recovery;
use crate::sys::interpose::program_has_memory_functions;
use crate::sys::memory::{Pages, is_readable, page_size};
use crate::sys::memory_map;

/// How many addresses from the shadow's start are guarded: all of its range, or none.
static GUARDED: AtomicUsize = AtomicUsize::new(0);
static IS_SHARED_WITH_PROGRAM: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn guards(address: usize) -> bool {
    address.wrapping_sub(OFFSET) < GUARDED.load(Acquire)
}

/// The page with the stand-in's byte stays readable.
fn first_page() -> Range<usize> {
    address_of(OFFSET)..address_of(OFFSET) + page_size()
}

/// The addresses that this page describes.
fn marked() -> Range<usize> {
    OFFSET..OFFSET + page_size() * GRANULE
}

pub fn range() -> Range<usize> {
    first_page().end..address_of(whole().end)
}

/// Call once the shadow is mapped around `others`.
pub(super) fn prepare(others: &[Range<usize>]) {
    IS_SHARED_WITH_PROGRAM.store(!others.is_empty(), Relaxed);
    if !others.iter().any(|other| overlap(other, &first_page()) || overlap(other, &marked())) {
        paint_mark(marked(), Mark::GlobalRedzone);
    }
}

pub fn close() {
    // In a static link, the runtime too paints with such functions, and they are checked.
    if !IS_SHARED_WITH_PROGRAM.load(Relaxed)
        && !program_has_memory_functions()
        && Pages::inside(range()).make_inaccessible().is_ok()
    {
        GUARDED.store(whole().len(), Release);
    }
}

pub fn open() {
    open_around(&(0..0));
}

/// Call when the program maps or unmaps these pages.
pub fn make_way_for(pages: &Range<usize>) {
    if overlap(pages, &whole()) {
        open_around(pages);
    }
}

/// Whether an address is guarded and wild. If the program has mapped it unseen, this opens the gap.
#[inline]
pub fn is_wild(address: usize) -> bool {
    guards(address) && !open_if_mapped(address)
}

#[cold]
fn open_if_mapped(address: usize) -> bool {
    let is_ours = || {
        let own = (!lock::any_held()).then(memory_map::sparse_ranges).and_then(Result::ok);
        own.is_none_or(|own| own.is_empty() || own.iter().any(|it| it.contains(&address)))
    };
    keeping_errno(|| {
        let is_mapped = is_readable(address) && (range().contains(&address) || !is_ours());
        if is_mapped {
            open_around(&(address..address + 1));
        }
        is_mapped
    })
}

/// What to do about a fault at this address.
pub fn judge_fault(address: usize) -> Recovery {
    /// Other threads may have faulted just before the gap was opened. A real fault would come for ever.
    static RETRIES_LEFT: AtomicIsize = AtomicIsize::new(1024);
    if !range().contains(&address) {
        Recovery::Unknown
    } else if is_wild((address - OFFSET) * GRANULE) || RETRIES_LEFT.fetch_sub(1, Relaxed) <= 0 {
        Recovery::None
    } else {
        Recovery::Retry
    }
}

fn open_around(pages: &Range<usize>) {
    IS_SHARED_WITH_PROGRAM.store(true, Relaxed);
    if guards(OFFSET) {
        // The program may have other mappings there, which keep their rights, or have made holes.
        let holes = vec![0..range().start, range().end..usize::MAX, pages.clone()];
        let mappings = memory_map::mappings().map(|all| {
            Vec::from_iter(all.into_iter().filter(|it| it.is_inaccessible).map(|it| it.range))
        });
        for part in subtract(mappings.unwrap_or(Vec::from_iter(once(range()))).into_iter(), holes) {
            _ = Pages::inside(part).commit();
        }
        GUARDED.store(0, Release);
    }
    if overlap(pages, &marked()) && !overlap(pages, &first_page()) {
        clear(marked());
    }
}
