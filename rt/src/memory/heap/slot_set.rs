//! Sets of slots, as bits.
//!
//! Blocks that were made together tend to be released together, so a mask for a group of neighbours
//! is far smaller than a list. Handing slots out again by address keeps new blocks together too.

use std::mem;
use std::ops::Range;

const GROUP: u32 = u32::BITS;
const GROUPS_PER_SUMMARY: usize = u64::BITS as usize;

/// Some of a class's 32 consecutive slots.
#[derive(Clone, Copy)]
pub struct Group {
    number: u32,
    members: u32,
}

impl Group {
    #[inline(always)]
    pub fn of(index: u32) -> Group {
        Group { number: index / GROUP, members: 1 << (index % GROUP) }
    }

    #[inline(always)]
    pub fn spans(self, index: u32) -> bool {
        self.number == Group::of(index).number
    }

    /// The slots that it could hold.
    pub fn span(self) -> Range<u32> {
        self.number * GROUP..(self.number + 1) * GROUP
    }

    pub fn len(self) -> u32 {
        self.members.count_ones()
    }

    pub fn slots(self) -> impl Iterator<Item = u32> {
        self.span().filter(move |index| self.members >> (index % GROUP) & 1 != 0)
    }

    /// The group must span the slot.
    #[inline(always)]
    pub fn add(&mut self, index: u32) {
        self.members |= Group::of(index).members;
    }

    #[inline(always)]
    pub fn append(groups: &mut Vec<Group>, index: u32) {
        match groups.last_mut() {
            Some(last) if last.spans(index) => last.add(index),
            _ => groups.push(Group::of(index)),
        }
    }
}

pub struct SlotSet {
    groups: Vec<u32>,
    /// A bit for each of `groups` that has members.
    summaries: Vec<u64>,
    /// The summaries before this one are zero.
    first_summary: usize,
    len: usize,
}

impl SlotSet {
    pub const fn new() -> SlotSet {
        SlotSet { groups: Vec::new(), summaries: Vec::new(), first_summary: 0, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The set must have none of these slots yet.
    #[inline]
    pub fn insert(&mut self, Group { number, members }: Group) {
        let (number, summary) = (number as usize, number as usize / GROUPS_PER_SUMMARY);
        if summary >= self.summaries.len() {
            self.summaries.resize(summary + 1, 0);
            self.groups.resize((summary + 1) * GROUPS_PER_SUMMARY, 0);
        }
        debug_assert_eq!(self.groups[number] & members, 0);
        self.groups[number] |= members;
        self.summaries[summary] |= 1 << (number % GROUPS_PER_SUMMARY);
        self.first_summary = self.first_summary.min(summary);
        self.len += members.count_ones() as usize;
    }

    /// Moves the lowest slots into `places`, the lowest of all last. There must be enough.
    pub fn take_lowest(&mut self, places: &mut [u32]) {
        self.len -= places.len();
        let mut left = places.len();
        while left > 0 {
            let summary = &mut self.summaries[self.first_summary];
            if *summary == 0 {
                self.first_summary += 1;
                continue;
            }
            let number =
                self.first_summary * GROUPS_PER_SUMMARY + summary.trailing_zeros() as usize;
            let mut members = self.groups[number];
            while members != 0 && left > 0 {
                left -= 1;
                places[left] = number as u32 * GROUP + members.trailing_zeros();
                members &= members - 1;
            }
            self.groups[number] = members;
            if members == 0 {
                *summary &= *summary - 1;
            }
        }
    }

    pub fn take_all(&mut self) -> Box<[Group]> {
        let count = self.summaries.iter().map(|summary| summary.count_ones() as usize).sum();
        let mut all = Vec::with_capacity(count);
        for (first, summary) in (0..).step_by(GROUPS_PER_SUMMARY).zip(&mut self.summaries) {
            while *summary != 0 {
                let number = first + summary.trailing_zeros();
                all.push(Group { number, members: mem::take(&mut self.groups[number as usize]) });
                *summary &= *summary - 1;
            }
        }
        self.len = 0;
        all.into()
    }

    /// Each longest range of consecutive slots, in ascending order.
    pub fn for_each_range(&self, mut visit: impl FnMut(Range<u32>)) {
        let mut range = 0..0;
        for (number, mut members) in (0..).zip(self.groups.iter().copied()) {
            while members != 0 {
                let skipped = members.trailing_zeros();
                let start = number * GROUP + skipped;
                let end = start + (members >> skipped).trailing_ones();
                // The carry clears the lowest run of ones.
                members &= members.wrapping_add(1 << skipped);
                if start == range.end {
                    range.end = end;
                } else if let done = mem::replace(&mut range, start..end)
                    && !done.is_empty()
                {
                    visit(done);
                }
            }
        }
        if !range.is_empty() {
            visit(range);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_sorted_set() {
        let (mut set, mut model, mut state) = (SlotSet::new(), BTreeSet::new(), 1u64);
        let mut random = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        for _ in 0..1000 {
            let start = random(10_000) as u32;
            let mut groups: Vec<Group> = Vec::new();
            for index in (start..start + random(100) as u32).step_by(1 + random(2)) {
                if model.insert(index) {
                    Group::append(&mut groups, index);
                }
            }
            groups.into_iter().for_each(|group| set.insert(group));

            if random(10) == 0 {
                let all = set.take_all();
                assert_eq!(set.len(), 0);
                all.into_iter().for_each(|group| set.insert(group));
            }

            let mut taken = vec![0; random(60).min(model.len())];
            set.take_lowest(&mut taken);
            assert!(taken.iter().rev().all(|&index| model.pop_first() == Some(index)));
            assert_eq!(set.len(), model.len());

            let mut ranges = Vec::new();
            set.for_each_range(|range| ranges.push(range));
            assert!(ranges.windows(2).all(|pair| pair[0].end < pair[1].start));
            assert!(ranges.into_iter().flatten().eq(model.iter().copied()));
        }
    }
}
