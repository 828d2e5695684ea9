//! What one scan has found out about each block.

use std::ops::Range;

use super::class::{self, Class};
use super::slot::Slot;
use super::{Block, State, large, pool};

/// In the order in which a report lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Unreached,
    Lost,
    /// Only lost blocks point to it.
    IndirectlyLost,
    Reachable,
    /// Unreachable, but it is not to be reported or released, or such a block leads to it.
    Excused,
    /// The slot held no live block.
    Vacant,
}

/// Covers the blocks that existed when it was made.
pub struct Marks {
    slots: [Vec<Reach>; class::COUNT],
    /// In ascending order.
    large: Vec<(Block, Reach)>,
    large_span: Range<usize>,
}

/// One place for a block, which may be empty.
pub struct Marked<'a> {
    pub reach: &'a mut Reach,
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
        let slots = std::array::from_fn(|class| {
            vec![Reach::Unreached; Class::new(class).map_or(0, pool::slots_used) as usize]
        });
        let live = large::blocks().into_iter().filter(|block| block.state == State::Live);
        let large: Vec<_> = live.map(|block| (block, Reach::Unreached)).collect();
        let ends = large.first().zip(large.last());
        let large_span =
            ends.map_or(0..0, |(a, z)| surroundings(&a.0).start..surroundings(&z.0).end);
        Marks { slots, large, large_span }
    }

    /// Optimized code may hold only an address just before a block or just past it, so these count.
    #[inline(always)]
    pub fn near(&mut self, address: usize) -> Option<Marked<'_>> {
        // A block can end where the next slot starts, and none starts there itself.
        if let Some(slot) = Slot::containing(address.wrapping_sub(1)) {
            let reach = self.slots[slot.class.index()].get_mut(slot.index as usize)?;
            Some(Marked { reach, place: Place::Slot(slot) })
        } else if self.large_span.contains(&address) {
            let index = self.large.partition_point(|(block, _)| surroundings(block).end <= address);
            let (block, reach) = &mut self.large[index];
            surroundings(block)
                .contains(&address)
                .then_some(Marked { reach, place: Place::Large(block) })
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
            None => *place.reach = Reach::Vacant,
        };
        for (class, marks) in Class::all().zip(&mut self.slots) {
            let unreached = (0..).zip(marks).filter(|(_, reach)| **reach == Reach::Unreached);
            unreached.for_each(|(index, reach)| {
                visit(Marked { reach, place: Place::Slot(Slot::new(class, index)) })
            });
        }
        for (block, reach) in self.large.iter_mut().filter(|(_, reach)| *reach == Reach::Unreached)
        {
            visit(Marked { reach, place: Place::Large(block) });
        }
        starts
    }

    pub fn forget_lost(&mut self) {
        let all =
            self.slots.iter_mut().flatten().chain(self.large.iter_mut().map(|(_, reach)| reach));
        all.filter(|reach| **reach < Reach::Reachable).for_each(|reach| *reach = Reach::Unreached);
    }

    /// The next live block whose mark is `wanted`.
    #[inline]
    pub fn next(
        &self,
        cursor: &mut Cursor,
        wanted: impl Fn(Reach) -> bool,
    ) -> Option<(Block, Reach)> {
        while let Some(class) = Class::new(cursor.class) {
            while let Some(&reach) = self.slots[cursor.class].get(cursor.index) {
                let slot = Slot::new(class, cursor.index as u32);
                cursor.index += 1;
                if wanted(reach)
                    && let Some(block) = slot.live_block()
                {
                    return Some((block, reach));
                }
            }
            *cursor = Cursor { class: cursor.class + 1, index: 0 };
        }
        let skipped = self.large[cursor.index..].iter().position(|&(_, reach)| wanted(reach))?;
        cursor.index += skipped + 1;
        Some(self.large[cursor.index - 1])
    }

    pub fn blocks(&self, wanted: impl Fn(Reach) -> bool) -> impl Iterator<Item = (Block, Reach)> {
        let mut cursor = Cursor::default();
        std::iter::from_fn(move || self.next(&mut cursor, &wanted))
    }
}

fn surroundings(block: &Block) -> Range<usize> {
    block.start - class::HEADER..block.range().end + class::HEADER
}
