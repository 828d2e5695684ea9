//! The memory that the program has told a leak check to search, or to search no longer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::ranges::overlap;
use crate::base::lock::{Lock, RawLock};

/// The start and the end. Regions may overlap, and each is withdrawn just as it was registered.
type Bounds = (usize, usize);

struct Regions {
    /// Each has the number of its registrations that are in force.
    registered: BTreeMap<Bounds, usize>,
    withdrawn: BTreeSet<Bounds>,
}

static REGIONS: Lock<Regions> =
    Lock::new(Regions { registered: BTreeMap::new(), withdrawn: BTreeSet::new() });
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

pub fn lock() -> &'static RawLock {
    REGIONS.raw()
}

pub fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

pub fn register(Range { start, end }: Range<usize>) {
    IS_IN_USE.store(true, Relaxed);
    REGIONS.with(|regions| *regions.registered.entry((start, end)).or_default() += 1);
}

/// Says whether just this region was registered.
pub fn withdraw(Range { start, end }: Range<usize>) -> bool {
    REGIONS.with(|Regions { registered, withdrawn }| {
        let Some(count) = registered.get_mut(&(start, end)) else { return false };
        *count -= 1;
        if *count == 0 {
            registered.remove(&(start, end));
            withdrawn.insert((start, end));
        }
        true
    })
}

/// Call when pages get new contents, of which the program has not said that they are no root.
pub fn forget_withdrawn(pages: &Range<usize>) {
    if is_in_use() {
        REGIONS.with(|it| it.withdrawn.retain(|&(start, end)| !overlap(&(start..end), pages)));
    }
}

pub fn registered() -> Vec<Range<usize>> {
    REGIONS.with(|regions| regions.registered.keys().map(|&(start, end)| start..end).collect())
}

pub fn withdrawn() -> Vec<Range<usize>> {
    REGIONS.with(|regions| regions.withdrawn.iter().map(|&(start, end)| start..end).collect())
}
