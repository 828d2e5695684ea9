//! The shadow of the shadow's own range. While it is inaccessible, a wild pointer into that range is
//! reported, and does not reach the shadow.
//!
//! A program can put memory of its own in the range, at a fixed address. That needs a shadow like any other,
//! so the gap is then opened for good.

use std::iter::once;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use coretrace_abi::shadow::{GRANULE, Mark};

use super::{OFFSET, address_of, paint_mark, whole};
use crate::memory::ranges::{overlap, subtract};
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

pub fn range() -> Range<usize> {
    first_page().end..address_of(whole().end)
}

/// Call once the shadow is mapped around `others`.
pub(super) fn prepare(others: &[Range<usize>]) {
    IS_SHARED_WITH_PROGRAM.store(!others.is_empty(), Relaxed);
    if !others.iter().any(|other| overlap(other, &first_page())) {
        paint_mark(OFFSET..OFFSET + page_size() * GRANULE, Mark::GlobalRedzone);
    }
}

pub fn close() {
    if !IS_SHARED_WITH_PROGRAM.load(Relaxed) && Pages::inside(range()).make_inaccessible().is_ok() {
        GUARDED.store(whole().len(), Release);
    }
}

/// Call when the program has mapped these pages, or unmapped them.
pub fn make_way_for(pages: &Range<usize>) {
    if overlap(pages, &whole()) {
        open_around(Vec::from_iter(once(pages.clone())));
    }
}

/// Opens the gap if unchecked code has mapped `address`, whose check has faulted. Says whether that check
/// can now go on. It allocates.
pub fn open_if_mapped(address: usize) -> bool {
    if let Some(own) = guards(address).then(memory_map::sparse_ranges).and_then(Result::ok) {
        let others = subtract(once(whole()), own);
        if others.iter().any(|other| other.contains(&address)) {
            open_around(others);
        }
    }
    whole().contains(&address) && is_readable(address_of(address))
}

fn open_around(others: Vec<Range<usize>>) {
    IS_SHARED_WITH_PROGRAM.store(true, Relaxed);
    if guards(OFFSET) {
        for part in subtract(once(range()), others) {
            _ = Pages::inside(part).commit();
        }
        GUARDED.store(0, Release);
    }
}
