//! Size classes: steps of 16 bytes up to 256, then four to each doubling. Each size has two
//! classes, for the reason that `churn` gives.

use crate::sys::cpu::MALLOC_ALIGNMENT;
use crate::sys::memory::page_size;

pub const MIN_ALIGNMENT: usize = MALLOC_ALIGNMENT;
/// The size of the header that precedes each block. Its second granule holds the size.
pub const HEADER: usize = 16;

pub const SMALLEST: usize = 32;
const LAST_LINEAR: usize = 256;
const LINEAR_CLASSES: usize = (LAST_LINEAR - SMALLEST) / MIN_ALIGNMENT + 1;
const STEP_BITS: u32 = 2;
pub const LARGEST: usize = 256 << 10;

const SIZES: usize = LINEAR_CLASSES + (((LARGEST / LAST_LINEAR).ilog2() as usize) << STEP_BITS);
pub const COUNT: usize = 2 * SIZES;

/// Each class's slot size, and `2^64 / (size / 16)` rounded up, which divides 32-bit numbers exactly.
static SHAPES: [(usize, u64); COUNT] = {
    let mut shapes = [(0, 0); COUNT];
    let (mut class, mut size) = (0, SMALLEST);
    while class < SIZES {
        shapes[class] = (size, u64::MAX / (size / MIN_ALIGNMENT) as u64 + 1);
        shapes[SIZES + class] = shapes[class];
        size += if size < LAST_LINEAR { MIN_ALIGNMENT } else { 1 << (size.ilog2() - STEP_BITS) };
        class += 1;
    }
    shapes
};

/// The least number of unaddressable bytes between a block and the next, header included.
///
/// It grows with the block, since larger blocks hold larger elements and are overrun by more. It is
/// never less than AddressSanitizer's, so that no overflow which that catches jumps ours.
#[inline(always)]
pub const fn gap(size: usize) -> usize {
    match size {
        0..=48 => 16,
        49..=96 => 32,
        97..=448 => 64,
        449..=3968 => 128,
        3969..=16128 => 256,
        16129..=32256 => 512,
        32257..=64512 => 1024,
        _ => 2048,
    }
}

#[inline(always)]
const fn index_fitting(size: usize, alignment: usize) -> usize {
    let last_byte = size.saturating_sub(1) + gap(size) + alignment.saturating_sub(MIN_ALIGNMENT);
    if last_byte < LAST_LINEAR {
        last_byte / MIN_ALIGNMENT + 1 - SMALLEST / MIN_ALIGNMENT
    } else {
        let doublings = (last_byte / LAST_LINEAR).ilog2() as usize;
        let step = (last_byte >> (last_byte.ilog2() - STEP_BITS)) % (1 << STEP_BITS);
        LINEAR_CLASSES + (doublings << STEP_BITS) + step
    }
}

const LAST_TABULATED: usize = 4096;

/// The class for each multiple of 16 bytes, which spares small blocks the branches above.
static TABULATED: [Class; LAST_TABULATED / MIN_ALIGNMENT + 1] = {
    let mut classes = [Class(0); LAST_TABULATED / MIN_ALIGNMENT + 1];
    let mut step = 0;
    while step < classes.len() {
        classes[step] = Class(index_fitting(step * MIN_ALIGNMENT, 0) as u8);
        step += 1;
    }
    classes
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u8);

impl Class {
    #[inline(always)]
    pub fn new(index: usize) -> Option<Class> {
        (index < COUNT).then_some(Class(index as u8))
    }

    pub fn all() -> impl Iterator<Item = Class> {
        (0..COUNT as u8).map(Class)
    }

    /// The smallest class that holds the block, its gap and its alignment.
    #[inline(always)]
    pub fn fitting(size: usize, alignment: usize) -> Option<Class> {
        if size <= LAST_TABULATED && alignment <= MIN_ALIGNMENT {
            Some(TABULATED[size.div_ceil(MIN_ALIGNMENT)])
        } else if size <= LARGEST && alignment <= LARGEST {
            let index = index_fitting(size, alignment);
            (index < SIZES).then_some(Class(index as u8))
        } else {
            None
        }
    }

    /// The second class of this size. [`Class::fitting`] gives the first.
    #[inline(always)]
    pub fn for_churn(self) -> Class {
        if self.is_for_churn() { self } else { Class(self.0 + SIZES as u8) }
    }

    /// Every class whose slots are at least as large, smallest first.
    pub fn and_larger(self) -> impl Iterator<Item = Class> {
        (self.0 % SIZES as u8..SIZES as u8).map(Class).flat_map(|class| [class, class.for_churn()])
    }

    #[inline(always)]
    pub fn is_for_churn(self) -> bool {
        self.index() >= SIZES
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        // SAFETY: every class is made from such an index.
        unsafe { std::hint::assert_unchecked(usize::from(self.0) < COUNT) };
        self.0.into()
    }

    #[inline(always)]
    pub fn slot_size(self) -> usize {
        SHAPES[self.index()].0
    }

    /// Whether most pages of a slot hold no header, and so take no memory unless the program uses them.
    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.slot_size() > 2 * page_size()
    }

    /// `offset / slot_size`, for an offset below 64 GB.
    #[inline(always)]
    pub fn slots_in(self, offset: usize) -> u32 {
        (self.scaled(offset) >> 64) as u32
    }

    /// Like [`Class::slots_in`], if a slot starts at the offset.
    #[inline(always)]
    pub fn slot_at(self, offset: usize) -> Option<u32> {
        // The low half is the fraction, which is below the reciprocal only if there is no remainder.
        let is_exact = (self.scaled(offset) as u64) < SHAPES[self.index()].1;
        (is_exact && offset.is_multiple_of(MIN_ALIGNMENT)).then(|| self.slots_in(offset))
    }

    #[inline(always)]
    fn scaled(self, offset: usize) -> u128 {
        (offset / MIN_ALIGNMENT) as u128 * u128::from(SHAPES[self.index()].1)
    }

    /// How many slots move between a thread and the shared pool at once.
    #[inline(always)]
    pub fn batch(self) -> usize {
        (self.slots_in(32 << 10) as usize).clamp(1, 128)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_the_smallest_class_that_fits() {
        for size in 0..=LARGEST + 1 {
            let expected = Class::all().find(|class| class.slot_size() >= size.max(1) + gap(size));
            assert_eq!(Class::fitting(size, 0), expected, "{size}");
        }
        assert_eq!(Class::all().last().unwrap().slot_size(), LARGEST);
    }

    #[test]
    fn division_is_exact_at_slot_edges() {
        for class in Class::all() {
            let size = class.slot_size();
            for slots in [1, 2, 1000, (1 << 36) / size - 1] {
                assert_eq!(class.slots_in(slots * size) as usize, slots);
                assert_eq!(class.slots_in(slots * size - 1) as usize, slots - 1);
                assert_eq!(class.slot_at(slots * size), Some(slots as u32));
                for beside in [1, 8, 16, size - 16] {
                    assert_eq!(class.slot_at(slots * size - beside), None);
                }
            }
        }
    }
}
