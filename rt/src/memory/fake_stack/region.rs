//! The address space of all frames, which has a region for each size class.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::variable::frame::CLASS_COUNT;

use crate::sys::geometry::address_bits;
use crate::sys::memory::Pages;

/// Each class has 64 GB if the address space allows, and otherwise a 256th of that space.
#[inline(always)]
pub fn bits() -> u32 {
    (address_bits() - 8).min(36)
}

/// Until [`map`], this has a value that puts every real address outside the regions.
static START: AtomicUsize = AtomicUsize::new(1 << 63);

pub fn map() -> std::io::Result<()> {
    let regions = Pages::isolated((CLASS_COUNT + 1) << bits())?;
    // The shadow of what is not yet handed out is clean, so only a fault stops a wild access there.
    regions.make_inaccessible()?;
    START.store(regions.start.next_multiple_of(1 << bits()), Relaxed);
    Ok(())
}

pub fn start(class: usize) -> usize {
    START.load(Relaxed) + (class << bits())
}

#[inline]
pub fn class_at(address: usize) -> Option<usize> {
    Some(address.wrapping_sub(START.load(Relaxed)) >> bits()).filter(|&class| class < CLASS_COUNT)
}
