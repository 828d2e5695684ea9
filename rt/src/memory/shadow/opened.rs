//! The set of addresses in the shadow's range that have a shadow of their own. It takes no lock, so signal
//! handlers may use it. Few programs add to it, and it has no memory until then.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use coretrace_abi::shadow::GRANULE;

use super::{OFFSET, granule_mask};
use crate::sys::memory::{PAGE, Pages};

/// The addresses that one of the smallest pages of shadow describes. The set holds all of them or none.
pub const STRETCH: usize = PAGE * GRANULE;

static FLAGS: AtomicPtr<AtomicBool> = AtomicPtr::new(null_mut());

#[inline(always)]
fn flag_count() -> usize {
    (granule_mask() + 1) / STRETCH
}

#[inline(always)]
fn flags() -> &'static [AtomicBool] {
    let start = FLAGS.load(Acquire);
    if start.is_null() {
        return &[];
    }
    // SAFETY: `insert` has mapped so many zeroes there, for good.
    unsafe { std::slice::from_raw_parts(start, flag_count()) }
}

#[inline(always)]
pub fn contains(address: usize) -> bool {
    flags().get(address.wrapping_sub(OFFSET) / STRETCH).is_some_and(|it| it.load(Acquire))
}

/// `stretches` are whole ones.
pub fn insert(stretches: Range<usize>) {
    if flags().is_empty()
        && let Ok(pages) = Pages::isolated(flag_count())
    {
        _ = FLAGS.compare_exchange(null_mut(), pages.start as _, AcqRel, Acquire);
    }
    let from_first = flags().iter().skip((stretches.start - OFFSET) / STRETCH);
    from_first.take(stretches.len() / STRETCH).for_each(|it| it.store(true, Release));
}
