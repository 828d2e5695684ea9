//! Boils any number of leaked blocks down to what a report shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::heap::{Block, Reach};
use crate::trace::TraceId;

const LISTED_SINGLY: usize = 32;

/// Ordered as listed: lost first, then largest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Leak {
    pub reach: Reach,
    pub size: Reverse<usize>,
    pub trace: TraceId,
    pub start: usize,
}

/// Blocks with one allocation stack, ordered in the same way.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub reach: Reach,
    pub bytes: Reverse<usize>,
    pub trace: TraceId,
    pub count: usize,
}

#[derive(Default)]
pub struct Tally {
    pub first: Vec<Leak>,
    pub rest: Vec<Group>,
}

impl Tally {
    pub fn of(blocks: impl Iterator<Item = (Block, Reach)>) -> Tally {
        let mut first = BinaryHeap::new();
        let mut rest: BTreeMap<_, (usize, usize)> = BTreeMap::new();
        for (Block { start, request, .. }, reach) in blocks {
            let mut leak = Leak { reach, size: Reverse(request.size), trace: request.trace, start };
            if first.len() < LISTED_SINGLY {
                first.push(leak);
                continue;
            }
            if let Some(mut last) = first.peek_mut().filter(|last| leak < **last) {
                std::mem::swap(&mut *last, &mut leak);
            }
            let (count, bytes) = rest.entry((leak.reach, leak.trace)).or_default();
            *count += 1;
            *bytes += leak.size.0;
        }
        let group =
            |((reach, trace), (count, bytes))| Group { reach, bytes: Reverse(bytes), trace, count };
        let mut rest: Vec<_> = rest.into_iter().map(group).collect();
        rest.sort_unstable();
        Tally { first: first.into_sorted_vec(), rest }
    }

    /// The blocks and bytes of the kinds that `is_wanted`.
    pub fn total(&self, is_wanted: impl Fn(Reach) -> bool) -> (usize, usize) {
        let singles = self.first.iter().map(|leak| (leak.reach, 1, leak.size.0));
        let groups = self.rest.iter().map(|group| (group.reach, group.count, group.bytes.0));
        let wanted = singles.chain(groups).filter(|&(reach, ..)| is_wanted(reach));
        wanted.fold((0, 0), |total, (_, count, bytes)| (total.0 + count, total.1 + bytes))
    }

    pub fn lost_count(&self) -> usize {
        self.total(|reach| reach != Reach::Reachable).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heap::{Care, Family, Request, State};

    fn block(size: usize, trace: u32) -> Block {
        let (family, trace) = (Family::Malloc, TraceId(trace));
        let request = Request {
            size,
            alignment: None,
            family,
            by_user: true,
            care: Care::ReportOrRelease,
            trace,
        };
        Block { start: size, request, state: State::Live }
    }

    #[test]
    fn the_largest_lost_blocks_are_listed_and_no_other_is_dropped() {
        let reachable = (0..10).map(|_| (block(1000, 9), Reach::Reachable));
        let lost = (1..=40).map(|size| (block(size, 1 + size as u32 % 2), Reach::Lost));
        let tally = Tally::of(reachable.chain(lost));
        assert!(tally.first.iter().map(|leak| leak.size.0).eq((9..=40).rev()));
        let groups: Vec<_> = tally.rest.iter().map(|g| (g.trace.0, g.count, g.bytes.0)).collect();
        assert_eq!(groups, [(1, 4, 2 + 4 + 6 + 8), (2, 4, 1 + 3 + 5 + 7), (9, 10, 10_000)]);
        assert_eq!(tally.lost_count(), 40);
    }
}
