//! Arithmetic on ranges of addresses.

use std::ops::Range;

/// How far `address` is from the nearest edge of `range`; zero only inside it.
pub fn distance(range: &Range<usize>, address: usize) -> usize {
    range.start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(range.end))
}

/// Whether `range` holds all `size` bytes at `address`.
pub fn encloses(range: &Range<usize>, address: usize, size: usize) -> bool {
    (range.start..=range.end).contains(&address) && size <= range.end - address
}
