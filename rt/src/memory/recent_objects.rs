//! Remembers which objects interior pointers were lately found in, so that the next look-up is one load.
//!
//! An entry says only where an object's header was. The header is read anew at each use, so an entry
//! never needs to be removed, and threads may overwrite each other's. An entry serves only addresses in
//! the line that it was made for, so no thread reads the header of a block that another is unmapping.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT};
use coretrace_abi::target::HOST;

use crate::memory::header;

/// Each line of this many address bits has one entry.
pub const LINE_BITS: u32 = 8;
pub const ENTRY_COUNT: usize = 4096;

/// An entry is the number of its line, and then this many bits that count the granules from the header
/// to the line's last one. It therefore never looks like a pointer to the leak scan.
pub const COUNT_BITS: u32 = usize::BITS - (HOST.address_bits - LINE_BITS);

pub static ENTRIES: [AtomicUsize; ENTRY_COUNT] = [const { AtomicUsize::new(0) }; ENTRY_COUNT];

/// The address's line, its entry, and the number of its last granule.
#[inline(always)]
fn place(address: usize) -> (usize, &'static AtomicUsize, usize) {
    let line = address >> LINE_BITS;
    (line, &ENTRIES[line % ENTRY_COUNT], (address | ((1 << LINE_BITS) - 1)) >> GRANULE_SHIFT)
}

/// Notes that `address` is in the object that starts at `start`, or in its header.
#[inline]
pub fn note(address: usize, start: usize) {
    let (line, entry, last_granule) = place(address);
    let count = last_granule.wrapping_sub(header::address_of(start) / GRANULE);
    if count >> COUNT_BITS == 0 {
        entry.store(line << COUNT_BITS | count, Relaxed);
    }
}

/// The object that holds `address` in its bytes or its header, or ends there, if it has been noted. It may be dead.
#[inline(always)]
pub fn around(address: usize) -> Option<Range<usize>> {
    let (line, entry, last_granule) = place(address);
    let entry = Some(entry.load(Relaxed)).filter(|entry| entry >> COUNT_BITS == line)?;
    let header = (last_granule - entry % (1 << COUNT_BITS)) * GRANULE;
    let start = header + GRANULE;
    let end = start.checked_add(header::size_hint(start)?)?;
    (header..=end).contains(&address).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use coretrace_abi::shadow::Mark;

    use super::*;
    use crate::memory::shadow;
    use crate::sys::memory::Pages;

    #[test]
    fn an_entry_follows_its_header_and_serves_only_its_own_line() {
        crate::lifecycle::startup::ensure_memory();
        let start = Pages::sparse(4 << 20).unwrap().start + 16;
        let (inside, same_entry) = (start + 1000, start + 1000 + (ENTRY_COUNT << LINE_BITS));
        header::write(start, 2 << 20, Mark::Header);
        note(inside, start);
        assert_eq!(around(inside), Some(start..start + (2 << 20)));
        assert_eq!(around(same_entry), None);

        header::write(start, 999, Mark::Header);
        assert_eq!([around(inside - 1), around(inside)], [Some(start..inside - 1), None]);
        shadow::clear(start - GRANULE..start);
        assert_eq!(around(inside - 1), None);
    }
}
