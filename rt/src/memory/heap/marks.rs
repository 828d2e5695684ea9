//! What one scan has found out about each block.

use std::ops::Range;

use super::class::{self, Class};
use super::slot::Slot;
use super::{Block, State, large, pool, stretch};

/// What a scan has found out about a block. The variants are in the order in which a report lists
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reachability {
    Unreached,
    Lost,
    /// Only lost blocks point to it.
    IndirectlyLost,
    Reachable,
    /// The block is unreachable, but it is not to be reported or released, or such a block leads to
    /// it.
    Ignored,
    /// The slot held no live block.
    Vacant,
}

/// Covers the blocks that existed when it was made.
pub struct Marks {
    slots: [Vec<Reachability>; class::COUNT],
    /// The large blocks, in ascending order.
    large: Vec<(Block, Reachability)>,
    large_span: Range<usize>,
}

/// One place for a block, which may be empty.
pub struct Marked<'a> {
    pub reachability: &'a mut Reachability,
    place: Place<'a>,
}

enum Place<'a> {
    Slot(Slot),
    Large(&'a Block),
}

impl Marked<'_> {
    #[inline(always)]
    pub fn live_block(&self) -> Option<Block> {
        match self.place {
            Place::Slot(slot) => slot.live_block(),
            Place::Large(block) => Some(*block),
        }
    }
}

/// Names a place in [`Marks`], so that its blocks can be gone through while the marks change.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// The large blocks follow the last class.
    class: usize,
    index: usize,
}

impl Marks {
    pub fn new() -> Marks {
        let slots = std::array::from_fn(|class| Class::new(class).map_or(Vec::new(), first_marks));
        let live = large::blocks().into_iter().filter(|block| block.state == State::Live);
        let large: Vec<_> = live.map(|block| (block, Reachability::Unreached)).collect();
        let ends = large.first().zip(large.last());
        let large_span =
            ends.map_or(0..0, |(a, z)| surroundings(&a.0).start..surroundings(&z.0).end);
        Marks { slots, large, large_span }
    }

    /// The place of the block at `address`. Optimized code may hold only an address just before a
    /// block or just past it, so these count.
    #[inline(always)]
    pub fn near(&mut self, address: usize) -> Option<Marked<'_>> {
        // A block can end where the next slot starts, and none starts there itself.
        if let Some(slot) = Slot::containing(address.wrapping_sub(1)) {
            let reachability = self.slots[slot.class.index()].get_mut(slot.index as usize)?;
            Some(Marked { reachability, place: Place::Slot(slot) })
        } else if self.large_span.contains(&address) {
            let index = self.large.partition_point(|(block, _)| surroundings(block).end <= address);
            let (block, reachability) = &mut self.large[index];
            surroundings(block)
                .contains(&address)
                .then_some(Marked { reachability, place: Place::Large(block) })
        } else {
            None
        }
    }

    /// Leaves unreached only the live blocks, so that a later one in the same slot is never taken for
    /// lost. Returns the starts of those among them that `is_wanted`.
    pub fn settle(&mut self, mut is_wanted: impl FnMut(&Block) -> bool) -> Vec<usize> {
        let mut starts = Vec::new();
        let mut visit = |place: Marked<'_>| match place.live_block() {
            Some(block) => starts.extend(is_wanted(&block).then_some(block.start)),
            None => *place.reachability = Reachability::Vacant,
        };
        for (class, marks) in Class::all().zip(&mut self.slots) {
            let mut index = 0;
            while let Some(found) = find(marks, index, |mark| mark == Reachability::Unreached) {
                let place = Place::Slot(Slot::new(class, found as u32));
                visit(Marked { reachability: &mut marks[found], place });
                index = found + 1;
            }
        }
        for (block, reachability) in self
            .large
            .iter_mut()
            .filter(|(_, reachability)| *reachability == Reachability::Unreached)
        {
            visit(Marked { reachability, place: Place::Large(block) });
        }
        starts
    }

    pub fn forget_lost(&mut self) {
        let all = self
            .slots
            .iter_mut()
            .flatten()
            .chain(self.large.iter_mut().map(|(_, reachability)| reachability));
        all.filter(|reachability| **reachability < Reachability::Reachable)
            .for_each(|reachability| *reachability = Reachability::Unreached);
    }

    /// The next live block whose mark is `wanted`.
    #[inline]
    pub fn next(
        &self,
        cursor: &mut Cursor,
        wanted: impl Fn(Reachability) -> bool,
    ) -> Option<(Block, Reachability)> {
        while let Some(class) = Class::new(cursor.class) {
            let marks = &self.slots[cursor.class];
            while let Some(index) = find(marks, cursor.index, &wanted) {
                cursor.index = index + 1;
                if let Some(block) = Slot::new(class, index as u32).live_block() {
                    return Some((block, marks[index]));
                }
            }
            *cursor = Cursor { class: cursor.class + 1, index: 0 };
        }
        let skipped = self.large[cursor.index..]
            .iter()
            .position(|&(_, reachability)| wanted(reachability))?;
        cursor.index += skipped + 1;
        Some(self.large[cursor.index - 1])
    }

    pub fn blocks(
        &self,
        wanted: impl Fn(Reachability) -> bool,
    ) -> impl Iterator<Item = (Block, Reachability)> {
        let mut cursor = Cursor::default();
        std::iter::from_fn(move || self.next(&mut cursor, &wanted))
    }
}

/// The index of the first mark from `start` on that is `wanted`. There are millions, and few are wanted,
/// so it tests many at once.
#[inline(always)]
fn find(
    marks: &[Reachability],
    start: usize,
    wanted: impl Fn(Reachability) -> bool,
) -> Option<usize> {
    const AT_ONCE: usize = 32;
    if wanted(*marks.get(start)?) {
        return Some(start);
    }
    let has_none = |group: &&[Reachability; AT_ONCE]| {
        !group.iter().fold(false, |any, &mark| any | wanted(mark))
    };
    let start = start + AT_ONCE * marks[start..].as_chunks().0.iter().take_while(has_none).count();
    marks[start..].iter().position(|&mark| wanted(mark)).map(|skipped| start + skipped)
}

/// Hollow stretches are often most of the heap, and reading their records would take page faults.
fn first_marks(class: Class) -> Vec<Reachability> {
    let count = pool::slots_used(class);
    let mut marks = vec![Reachability::Unreached; count as usize];
    for Range { start, end } in stretch::hollow_slots(class, count) {
        marks[start as usize..end as usize].fill(Reachability::Vacant);
    }
    marks
}

fn surroundings(block: &Block) -> Range<usize> {
    block.start - class::HEADER..block.range().end + class::HEADER
}
