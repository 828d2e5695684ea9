//! The memory that checked code mapped itself, with `mmap` or by moving the break.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::lock::{self, Lock, RawLock};
use crate::object::{Object, Storage};
use crate::os::memory::PAGE;
use crate::poison;
use crate::trace::TraceId;

/// Disjoint ranges: by start, the end and where each was mapped.
#[derive(Default)]
struct Ranges(BTreeMap<usize, (usize, TraceId)>);

static MAPPED: Lock<Ranges> = Lock::new(Ranges(BTreeMap::new()));

pub fn lock() -> &'static RawLock {
    MAPPED.raw()
}

impl Ranges {
    fn holding(&self, address: usize) -> Option<(Range<usize>, TraceId)> {
        let (&start, &(end, trace)) = self.0.range(..=address).next_back()?;
        (address < end).then_some((start..end, trace))
    }

    fn remove(&mut self, range: Range<usize>) {
        while let Some((&start, &(end, trace))) = self.0.range(..range.end).next_back()
            && end > range.start
        {
            self.0.remove(&start);
            for rest in [start..range.start, range.end..end].into_iter().filter(|r| !r.is_empty()) {
                self.0.insert(rest.start, (rest.end, trace));
            }
        }
    }

    fn add(&mut self, mut range: Range<usize>, mut trace: TraceId, joins_neighbours: bool) {
        let touching =
            [range.start.wrapping_sub(1), range.end].map(|address| self.holding(address));
        for (neighbour, its_trace) in touching.into_iter().flatten().filter(|_| joins_neighbours) {
            range = range.start.min(neighbour.start)..range.end.max(neighbour.end);
            trace = its_trace;
        }
        self.remove(range.clone());
        self.0.insert(range.start, (range.end, trace));
    }
}

pub fn whole_pages(start: usize, length: usize) -> Range<usize> {
    start..start.saturating_add(length).checked_next_multiple_of(PAGE).unwrap_or(start)
}

/// A program that chose the address may be building one region out of several calls.
pub fn add(range: Range<usize>, trace: TraceId, is_placed: bool) {
    update(range.clone(), |ranges| ranges.add(range, trace, is_placed));
}

pub fn remove(range: Range<usize>) {
    update(range.clone(), |ranges| ranges.remove(range));
}

fn update(range: Range<usize>, change: impl FnOnce(&mut Ranges)) {
    if !range.is_empty() {
        poison::forget(range);
        // Signal handlers map memory too, and may have interrupted the runtime.
        if !lock::any_held() {
            MAPPED.with(change);
        }
    }
}

pub fn holding(address: usize) -> Option<Object> {
    let (range, trace) = MAPPED.with(|ranges| ranges.holding(address))?;
    Some(Object { range, storage: Storage::Mapping(trace) })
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
        ranges.add(10..50, TraceId::EMPTY, false);
        ranges.add(50..60, TraceId::EMPTY, false);
        ranges.remove(20..30);
        assert_eq!(listed(&ranges), [(10, 20), (30, 50), (50, 60)]);
        ranges.remove(15..55);
        assert_eq!(listed(&ranges), [(10, 15), (55, 60)]);
    }

    #[test]
    fn placed_mappings_join_what_they_touch() {
        let mut ranges = Ranges::default();
        ranges.add(10..50, TraceId::EMPTY, false);
        ranges.add(20..30, TraceId::EMPTY, true);
        ranges.add(50..60, TraceId::EMPTY, true);
        assert_eq!(listed(&ranges), [(10, 60)]);
    }
}
