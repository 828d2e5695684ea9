//! Where each size class has its slots, and the tables that hold something for each slot.
//!
//! The kernel places all of them, and an address leads to its class and slot by arithmetic alone.
//!
//! On AMD's processors, cache lines whose addresses agree in bits 6 to 27 evict each other. The busy
//! first slots of all classes would do that, so regions and tables are not a power of two apart.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::class::{self, Class};
use crate::sys::memory::{HUGE_PAGE, PAGE, Pages};

/// Each class has 32 GB, and starts a huge page further into them than the one before.
const SPAN_BITS: u32 = 35;
const SPAN: usize = 1 << SPAN_BITS;
const STRIDE: usize = SPAN + HUGE_PAGE;
pub const LENGTH: usize = SPAN - class::COUNT * HUGE_PAGE;

/// No address leads to a slot from this one on.
pub const MOST_SLOTS: usize = SPAN / class::SMALLEST;
const TABLE_STRIDE: usize = MOST_SLOTS + PAGE / size_of::<u64>();

/// Until [`map`], this has a value that puts every real address outside the regions.
static START: AtomicUsize = AtomicUsize::new(1 << 63);

/// Call once the tables are mapped.
pub fn map() -> std::io::Result<()> {
    let regions = Pages::reserve((class::COUNT + 1) * SPAN)?;
    // Release: whoever finds an address inside the regions also finds the tables.
    START.store(regions.start.next_multiple_of(SPAN), Release);
    Ok(())
}

pub fn all() -> Range<usize> {
    let start = START.load(Relaxed);
    start..start + class::COUNT * SPAN
}

#[inline(always)]
pub fn start(class: Class) -> usize {
    START.load(Relaxed) + class.index() * STRIDE
}

pub fn part(class: Class, bytes: Range<usize>) -> Pages {
    let start = start(class);
    Pages { start, length: LENGTH }.part(start + bytes.start..start + bytes.end)
}

/// The class, and the offset in its region. An address in the gap before a region gets an offset
/// past its [`LENGTH`], where no slot is ever used.
#[inline(always)]
pub fn locate(address: usize) -> Option<(Class, usize)> {
    let class = Class::new(address.wrapping_sub(START.load(Acquire)) >> SPAN_BITS)?;
    Some((class, address.wrapping_sub(class.index() * HUGE_PAGE) % SPAN))
}

/// An entry for every slot, all zeroes at first.
pub struct Table<T>(AtomicPtr<T>);

impl<T> Table<T> {
    pub const fn new() -> Table<T> {
        Table(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn map(&self) -> std::io::Result<()> {
        let pages = Pages::isolated(class::COUNT * TABLE_STRIDE * size_of::<T>())?;
        self.0.store(pages.start as _, Relaxed);
        Ok(())
    }

    /// The first of the class's [`MOST_SLOTS`] entries.
    #[inline(always)]
    pub fn of(&self, class: Class) -> *const T {
        self.0.load(Relaxed).wrapping_add(class.index() * TABLE_STRIDE)
    }

    pub fn addresses(&self, class: Class, slots: Range<u32>) -> Range<usize> {
        let address = |slot| self.of(class).wrapping_add(slot as usize) as usize;
        address(slots.start)..address(slots.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_region_leads_to_its_offsets() {
        crate::lifecycle::startup::ensure_memory();
        for class in Class::all() {
            assert_eq!(locate(start(class)), Some((class, 0)));
            assert_eq!(locate(start(class) + LENGTH - 1), Some((class, LENGTH - 1)));
            for outside in [start(class) - 1, start(class) + LENGTH] {
                assert!(locate(outside).is_none_or(|(_, offset)| offset >= LENGTH));
            }
        }
    }
}
