//! Boils any number of leaked blocks down to what a report shows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::depot::BacktraceId;
use crate::memory::heap::{Block, Family, Reachability};

/// The most blocks that a report lists one by one.
const MOST_LISTED: usize = 32;

/// One leaked block. These sort as they are listed: lost first, then largest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leak {
    pub reachability: Reachability,
    pub size: Reverse<usize>,
    pub backtrace: BacktraceId,
    pub start: usize,
}

/// The blocks that share a reachability and an allocation backtrace.
pub struct Group {
    pub largest: Leak,
    pub family: Family,
    pub count: usize,
    pub bytes: usize,
    /// The start and the size of each block, if they were asked for.
    pub blocks: Vec<(usize, usize)>,
}

#[derive(Default)]
pub struct Tally {
    /// Every group, with the lost ones first, and then those with the most bytes.
    pub groups: Vec<Group>,
    /// Every block, or if there are too many, the largest of each of the first groups.
    pub listed: Vec<Leak>,
    /// The blocks and bytes that each of LeakSanitizer's templates hid.
    pub suppressed: BTreeMap<&'static str, (usize, usize)>,
}

impl Tally {
    pub fn of(blocks: impl Iterator<Item = (Block, Reachability)>, keeps_blocks: bool) -> Tally {
        let (mut groups, mut listed) = (BTreeMap::new(), Vec::new());
        for (Block { start, request, .. }, reachability) in blocks {
            let leak = Leak {
                reachability,
                size: Reverse(request.size),
                backtrace: request.backtrace,
                start,
            };
            let empty = Group {
                largest: leak,
                family: request.family,
                count: 0,
                bytes: 0,
                blocks: Vec::new(),
            };
            let group = groups.entry((reachability, leak.backtrace)).or_insert(empty);
            group.largest = group.largest.min(leak);
            group.count += 1;
            group.bytes += request.size;
            group.blocks.extend(keeps_blocks.then_some((start, request.size)));
            if listed.len() <= MOST_LISTED {
                listed.push(leak);
            }
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_unstable_by_key(|it| (it.largest.reachability, Reverse(it.bytes), it.largest));
        if listed.len() > MOST_LISTED {
            listed = groups.iter().take(MOST_LISTED).map(|group| group.largest).collect();
        } else {
            listed.sort_unstable();
        }
        Tally { groups, listed, suppressed: BTreeMap::new() }
    }

    pub fn add_suppressed(&mut self, template: &'static str, size: usize) {
        let (count, bytes) = self.suppressed.entry(template).or_default();
        *count += 1;
        *bytes += size;
    }

    /// The blocks and bytes of the kinds that `is_wanted`.
    pub fn total(&self, is_wanted: impl Fn(Reachability) -> bool) -> (usize, usize) {
        let wanted = self.groups.iter().filter(|group| is_wanted(group.largest.reachability));
        wanted.fold((0, 0), |(count, bytes), group| (count + group.count, bytes + group.bytes))
    }

    pub fn lost_count(&self) -> usize {
        self.total(|reachability| reachability != Reachability::Reachable).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::heap::{LeakPolicy, Request, State};

    fn block(size: usize, backtrace: u32) -> Block {
        let (family, backtrace) = (Family::Malloc, BacktraceId(backtrace));
        let request = Request {
            size,
            alignment: None,
            family,
            by_user: true,
            leak_policy: LeakPolicy::ReportOrRelease,
            backtrace,
        };
        Block { start: size, request, state: State::Live }
    }

    fn sizes(tally: &Tally) -> Vec<usize> {
        tally.listed.iter().map(|leak| leak.size.0).collect()
    }

    #[test]
    fn a_short_list_has_every_block() {
        let tally = Tally::of((1..=32).map(|size| (block(size, 1), Reachability::Lost)), false);
        assert_eq!(sizes(&tally), Vec::from_iter((1..=32).rev()));
    }

    #[test]
    fn a_long_list_has_one_block_of_each_stack_with_the_lost_first() {
        let reachable = (0..10).map(|_| (block(1000, 9), Reachability::Reachable));
        let lost = (1..=40).map(|size| (block(size, 1 + size as u32 % 2), Reachability::Lost));
        let tally = Tally::of(reachable.chain(lost), false);
        assert_eq!(sizes(&tally), [40, 39, 1000]);
        let groups = Vec::from_iter(tally.groups.iter().map(|group| (group.count, group.bytes)));
        assert_eq!(groups, [(20, 420), (20, 400), (10, 10_000)]);
    }

    #[test]
    fn stacks_that_are_not_listed_still_count() {
        let tally =
            Tally::of((1..=500).map(|backtrace| (block(8, backtrace), Reachability::Lost)), false);
        assert_eq!((tally.listed.len(), tally.groups.len(), tally.lost_count()), (32, 500, 500));
    }
}
