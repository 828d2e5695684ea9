//! The memory that checked code mapped itself, with `mmap` or by moving the break.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::depot::BacktraceId;
use crate::base::lock::{self, Lock, RawLock};
use crate::memory::object::{Object, Storage};
use crate::memory::poison;
use crate::sys::memory::{page_size, segment_size};

/// Disjoint ranges by their start, each with its end and where it was mapped.
#[derive(Default)]
struct Ranges(BTreeMap<usize, (usize, BacktraceId)>);

static MAPPED: Lock<Ranges> = Lock::new(Ranges(BTreeMap::new()));

pub fn lock() -> &'static RawLock {
    MAPPED.raw()
}

impl Ranges {
    fn holding(&self, address: usize) -> Option<(Range<usize>, BacktraceId)> {
        let (&start, &(end, backtrace)) = self.0.range(..=address).next_back()?;
        (address < end).then_some((start..end, backtrace))
    }

    fn remove(&mut self, range: Range<usize>) {
        while let Some((&start, &(end, backtrace))) = self.0.range(..range.end).next_back()
            && end > range.start
        {
            self.0.remove(&start);
            for rest in [start..range.start, range.end..end].into_iter().filter(|r| !r.is_empty()) {
                self.0.insert(rest.start, (rest.end, backtrace));
            }
        }
    }

    /// Pages mapped over part of a reservation stay part of it.
    fn add(&mut self, range: Range<usize>, backtrace: BacktraceId) {
        if self.holding(range.start).is_none_or(|(outer, _)| range.end > outer.end) {
            self.remove(range.clone());
            self.0.insert(range.start, (range.end, backtrace));
        }
    }

    fn extend(&mut self, range: Range<usize>, backtrace: BacktraceId) {
        let (before, backtrace) =
            self.holding(range.start.wrapping_sub(1)).unwrap_or((range.clone(), backtrace));
        self.add(before.start..range.end, backtrace);
    }
}

pub fn whole_pages(start: usize, length: usize) -> Range<usize> {
    start..start.saturating_add(length).checked_next_multiple_of(page_size()).unwrap_or(start)
}

/// The kernel places a mapping only where nothing is, so whatever is on record there is stale.
pub fn add(range: Range<usize>, backtrace: BacktraceId, is_fixed: bool) {
    update(range.clone(), |ranges| {
        if !is_fixed {
            ranges.remove(range.clone());
        }
        ranges.add(range, backtrace);
    });
}

/// Allocators join what consecutive calls of `sbrk` return.
pub fn extend(range: Range<usize>, backtrace: BacktraceId) {
    update(range.clone(), |ranges| ranges.extend(range, backtrace));
}

pub fn remove(range: Range<usize>) {
    update(range.clone(), |ranges| ranges.remove(range));
}

/// A mapping with no record keeps its marks as far as it has stayed in place, and inherits no others.
pub fn moved_unrecorded(old: Range<usize>, new: Range<usize>) {
    let kept_until = if old.start == new.start { old.end } else { new.start };
    poison::forget(kept_until.min(new.end)..new.end);
}

/// A segment of shared memory gets no record, but must not inherit the marks of earlier memory.
pub fn attached(segment: usize, start: usize) {
    poison::forget(whole_pages(start, segment_size(segment).unwrap_or(1)));
}

fn update(range: Range<usize>, change: impl FnOnce(&mut Ranges)) {
    if !range.is_empty() {
        poison::forget(range.clone());
        // Signal handlers map memory too, and may have interrupted the runtime.
        if !lock::any_held() {
            super::root_regions::forget_withdrawn(&range);
            MAPPED.with(change);
        }
    }
}

pub fn holding(address: usize) -> Option<Object> {
    let (range, backtrace) = MAPPED.with(|ranges| ranges.holding(address))?;
    Some(Object { range, storage: Storage::Mapping(backtrace) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(ranges: &Ranges) -> Vec<(usize, usize)> {
        ranges.0.iter().map(|(&start, &(end, _))| (start, end)).collect()
    }

    #[test]
    fn unmapping_cuts_holes_and_spans_several() {
        let mut ranges = Ranges::default();
        ranges.add(10..50, BacktraceId::EMPTY);
        ranges.add(50..60, BacktraceId::EMPTY);
        ranges.remove(20..30);
        assert_eq!(listed(&ranges), [(10, 20), (30, 50), (50, 60)]);
        ranges.remove(15..55);
        assert_eq!(listed(&ranges), [(10, 15), (55, 60)]);
    }

    #[test]
    fn reservations_and_the_break_stay_whole() {
        let mut ranges = Ranges::default();
        ranges.add(10..50, BacktraceId::EMPTY);
        ranges.add(20..30, BacktraceId::EMPTY);
        ranges.extend(50..60, BacktraceId::EMPTY);
        assert_eq!(listed(&ranges), [(10, 60)]);
    }
}
