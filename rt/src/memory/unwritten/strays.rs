//! A *stray* is a word that is all unwritten, but is no longer the pattern. It is a counter that was
//! stepped, or a narrow copy has put a byte of the pattern in another byte's place.
//!
//! The latest ones are remembered, each with its contents, so that any other write undoes it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::uninit::WORD;

/// Each entry is the part of an address that did not choose it, and the word.
static STRAYS: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];

fn entry(address: usize, contents: u32) -> (&'static AtomicU64, u64) {
    let (rest, index) = (address / WORD / STRAYS.len(), address / WORD % STRAYS.len());
    (&STRAYS[index], (rest as u64) << u32::BITS | u64::from(contents))
}

pub fn add(address: usize, contents: u32) {
    let (place, value) = entry(address, contents);
    place.store(value, Relaxed);
}

pub fn contain(address: usize, contents: u32) -> bool {
    let (place, value) = entry(address, contents);
    contents != 0 && place.load(Relaxed) == value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_is_known_by_its_word_and_its_contents() {
        add(0x5001, 7);
        assert!(contain(0x5003, 7));
        assert!(
            !contain(0x5003, 8) && !contain(0x5004, 7) && !contain(0x6001, 7) && !contain(8, 0)
        );
    }
}
