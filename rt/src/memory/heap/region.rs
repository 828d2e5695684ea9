//! Where each size class has its slots, and the tables that hold something for each slot.
//!
//! The kernel places all of them, and an address leads to its class and slot by arithmetic alone.
//!
//! On AMD's processors, cache lines whose addresses agree in bits 6 to 27 evict each other. The busy
//! first slots of all classes would do that, so regions and tables are not a power of two apart.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use super::class::{self, Class};
use crate::sys::geometry::{FIXED_ADDRESS_BITS, address_bits_to_plan_for};
use crate::sys::memory::{HUGE_PAGE, PAGE, Pages};

/// Unused bytes before a region's first slot and after its last, so that those have neighbours.
pub const MARGIN: usize = 4096;

/// Each class has 32 GB if the address space allows, and otherwise a 512th of that space. With their
/// tables, the regions then take less than a third of it.
const fn span_bits_for(address_bits: u32) -> u32 {
    if address_bits >= 44 { 35 } else { address_bits - 9 }
}

/// Until [`map`], this is any number that a shift can take.
static SPAN_BITS: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
fn span_bits() -> u32 {
    FIXED_ADDRESS_BITS.map_or_else(|| SPAN_BITS.load(Relaxed), span_bits_for)
}

#[inline(always)]
fn span() -> usize {
    1 << span_bits()
}

/// Each region starts a huge page further into its span than the one before, and so is shorter than that.
pub fn length() -> usize {
    span() - class::COUNT * HUGE_PAGE
}

/// No address leads to a slot from this one on.
#[inline(always)]
pub fn most_slots() -> usize {
    span() / class::SMALLEST
}

fn table_stride() -> usize {
    most_slots() + PAGE / size_of::<u64>()
}

/// The first slot that can hold a block.
pub fn first_slot(class: Class) -> u32 {
    class.slots_in(MARGIN - 1) + 1
}

/// Call before anything else here.
pub fn choose_span() {
    SPAN_BITS.store(span_bits_for(address_bits_to_plan_for()), Relaxed);
}

/// Until [`map`], this has a value that puts every real address outside the regions.
static START: AtomicUsize = AtomicUsize::new(1 << 63);

/// Where each region starts. A load takes fewer instructions than the arithmetic.
static STARTS: [AtomicUsize; class::COUNT] = [const { AtomicUsize::new(0) }; class::COUNT];

/// Call once the tables are mapped.
pub fn map() -> std::io::Result<()> {
    let regions = Pages::reserve((class::COUNT + 1) * span())?;
    let first = regions.start.next_multiple_of(span());
    for (index, start) in STARTS.iter().enumerate() {
        start.store(first + index * (span() + HUGE_PAGE), Relaxed);
    }
    // Release: whoever finds an address inside the regions also finds the tables.
    START.store(first, Release);
    Ok(())
}

pub fn all() -> Range<usize> {
    let start = START.load(Relaxed);
    start..start + class::COUNT * span()
}

#[inline(always)]
pub fn start(class: Class) -> usize {
    STARTS[class.index()].load(Relaxed)
}

pub fn part(class: Class, bytes: Range<usize>) -> Pages {
    let start = start(class);
    Pages { start, length: length() }.part(start + bytes.start..start + bytes.end)
}

/// The class, and the offset in its region. An address in the gap before a region gets an offset
/// past its [`length`], where no slot is ever used.
#[inline(always)]
pub fn locate(address: usize) -> Option<(Class, usize)> {
    let class = Class::new(address.wrapping_sub(START.load(Acquire)) >> span_bits())?;
    Some((class, address.wrapping_sub(class.index() * HUGE_PAGE) & (span() - 1)))
}

/// An entry for every slot, all zeroes at first.
pub struct Table<T>([AtomicPtr<T>; class::COUNT]);

impl<T> Table<T> {
    pub const fn new() -> Table<T> {
        Table([const { AtomicPtr::new(std::ptr::null_mut()) }; class::COUNT])
    }

    pub fn map(&self) -> std::io::Result<()> {
        let pages = Pages::isolated(class::COUNT * table_stride() * size_of::<T>())?;
        for (index, first) in self.0.iter().enumerate() {
            first.store((pages.start as *mut T).wrapping_add(index * table_stride()), Relaxed);
        }
        Ok(())
    }

    /// The first of the class's [`most_slots`] entries.
    #[inline(always)]
    pub fn of(&self, class: Class) -> *const T {
        self.0[class.index()].load(Relaxed)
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
            assert_eq!(locate(start(class) + length() - 1), Some((class, length() - 1)));
            for outside in [start(class) - 1, start(class) + length()] {
                assert!(locate(outside).is_none_or(|(_, offset)| offset >= length()));
            }
        }
    }
}
