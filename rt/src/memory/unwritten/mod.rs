//! Memory that nothing has written; `coretrace_abi::uninit` has the scheme.

mod strays;
pub mod trust;

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::uninit::{LARGEST_TEMPLATE, PATTERN, WORD, is_pattern_byte};
use coretrace_abi::variable::described;

use super::object::{self, Object, Storage};
use super::shadow;
use crate::sys::cpu::untagged;
use crate::sys::memory::is_readable;

/// Filling all of a larger block would bring in pages that the program may never touch.
pub const LARGEST_FILLED_BLOCK: usize = 64 << 10;
/// What is filled of a larger block.
const HEAD_OF_BLOCK: usize = 4 << 10;
/// A local is filled each time that its scope is entered, so less of it is.
const HEAD_OF_LOCAL: usize = 8 << 10;
/// The members that follow a large buffer are here.
const TAIL_OF_LOCAL: usize = 256;

static FILLER: AtomicU64 = AtomicU64::new(0);

pub fn start_filling() {
    FILLER.store(u64::from(PATTERN) << u32::BITS | u64::from(PATTERN), Relaxed);
}

/// What each eight bytes of a small new block hold.
#[inline(always)]
pub fn filler() -> u64 {
    FILLER.load(Relaxed)
}

#[inline(always)]
pub fn is_checked() -> bool {
    filler() != 0
}

/// Fills a new block from the word that holds `offset` on.
///
/// # Safety
/// The block is the caller's to write.
#[inline(always)]
pub unsafe fn fill_block(start: usize, offset: usize, size: usize) {
    if is_checked() {
        let from = offset - offset % WORD;
        let rest = size - from;
        let length = if size <= LARGEST_FILLED_BLOCK { rest } else { rest.min(HEAD_OF_BLOCK) };
        // SAFETY: a block's slot goes on to a whole word.
        unsafe { fill(start + from, length.next_multiple_of(WORD)) };
    }
}

/// # Safety
/// The bytes are the end of a local, or all of it, and the local starts on a word.
pub unsafe fn fill_local(start: usize, size: usize) {
    let Some(end) = start.checked_add(size) else { return };
    let tail = start + size.saturating_sub(TAIL_OF_LOCAL) / WORD * WORD;
    // A local that is in no frame has no padding of its own.
    let is_padded = !end.is_multiple_of(WORD) && shadow::first_bad_byte(end, 1).is_some();
    let end = if is_padded { end.next_multiple_of(WORD) } else { end };
    let head_end = end.min(start + HEAD_OF_LOCAL);
    let tail = tail.max(head_end);
    // SAFETY: the bytes are the local's, or its padding.
    unsafe {
        fill(start, head_end - start);
        if tail < end {
            fill(tail, end - tail);
        }
    }
}

unsafe fn fill(start: usize, length: usize) {
    // SAFETY: the caller vouches for the bytes, and any bits make a word.
    let (head, words, tail) =
        unsafe { std::slice::from_raw_parts_mut(start as *mut u8, length).align_to_mut::<u32>() };
    let bytes = PATTERN.to_le_bytes();
    head.iter_mut().zip(&bytes[start % WORD..]).for_each(|(byte, value)| *byte = *value);
    words.fill(PATTERN);
    tail.iter_mut().zip(bytes).for_each(|(byte, value)| *byte = value);
}

/// Whether the word around `address` holds the pattern.
///
/// # Safety
/// The byte is readable.
#[inline]
pub unsafe fn is_intact(address: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { word_around(address) == PATTERN }
}

/// Whether a byte is the pattern's for its place. Unwritten copies around it would make its word intact.
///
/// # Safety
/// The byte is readable.
pub unsafe fn has_own_byte(address: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { (address as *const u8).read_volatile() == PATTERN.to_le_bytes()[address % WORD] }
}

/// Whether the word around `address` is intact or a stray.
///
/// # Safety
/// The byte is readable.
pub unsafe fn looks_unwritten(address: usize) -> bool {
    // SAFETY: the caller's promise.
    let word = unsafe { word_around(address) };
    word == PATTERN || strays::contain(untagged(address), word)
}

/// Notes that unwritten bytes were copied to `copy`, if the rest of the word around `address`, which is
/// one of them, is unwritten too.
///
/// # Safety
/// The byte is readable.
pub unsafe fn note_copy(copy: &Range<usize>, address: usize) {
    // SAFETY: the caller's promise.
    let word = unsafe { word_around(address) };
    let mut bytes =
        word.to_le_bytes().into_iter().zip(PATTERN.to_le_bytes()).zip(address - address % WORD..);
    let is_unwritten =
        |((byte, own), at)| byte == own || copy.contains(&at) && is_pattern_byte(byte);
    if word != PATTERN && bytes.all(is_unwritten) {
        strays::add(untagged(address), word);
    }
}

/// Notes that a counter was stepped, and says whether it is unwritten.
pub fn follow_step(address: usize, old: u32, new: u32) -> bool {
    let address = untagged(address);
    let is_unwritten = old == PATTERN || strays::contain(address, old);
    if is_unwritten {
        strays::add(address, new);
    }
    is_unwritten
}

#[inline]
unsafe fn word_around(address: usize) -> u32 {
    // SAFETY: the word is on the byte's page, which the caller vouches for.
    unsafe { ((address - address % WORD) as *const u32).read_volatile() }
}

/// Where `count` whole words in a row first hold the pattern.
///
/// # Safety
/// The range is readable.
pub unsafe fn first_run(range: Range<usize>, count: usize) -> Option<usize> {
    // SAFETY: the caller vouches for the bytes, and any bits make a word.
    let (head, words, _) = unsafe {
        std::slice::from_raw_parts(range.start as *const u8, range.len()).align_to::<u32>()
    };
    // The first search is vectorized, and nearly always the only one.
    let run = words
        .contains(&PATTERN)
        .then(|| words.windows(count).position(|run| run.iter().all(|&word| word == PATTERN)));
    Some(range.start + head.len() + run?? * WORD)
}

/// The local whose template holds `address`, as if it lay there.
pub fn template_at(address: usize) -> Option<Object> {
    let mut words = (address - address % WORD..).step_by(WORD).take(LARGEST_TEMPLATE / WORD + 1);
    // SAFETY: each word is first found readable.
    let end = words.find(|&word| !is_readable(word) || !unsafe { is_intact(word) })?;
    let variable = described(object::description_at(end)?).next()?;
    let start = end - (variable.size as usize).next_multiple_of(WORD);
    let storage = Storage::Local { variable, has_returned: false };
    Some(Object { range: start..start + variable.size as usize, storage })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_is_filled_in_step_with_its_words_and_nothing_else_is() {
        for (from, to) in (0..8).flat_map(|from| (from..16).map(move |to| (from, to))) {
            let mut words = [0u32; 4];
            // SAFETY: the bytes are in the array.
            unsafe { fill(words.as_mut_ptr() as usize + from, to - from) };
            let wanted =
                |at| if (from..to).contains(&at) { PATTERN.to_le_bytes()[at % WORD] } else { 0 };
            assert!(words.iter().flat_map(|word| word.to_le_bytes()).eq((0..16).map(wanted)));
        }
    }

    #[test]
    fn a_run_must_have_enough_whole_words() {
        let words = [PATTERN, 0, PATTERN, PATTERN];
        let start = words.as_ptr() as usize;
        // SAFETY: the ranges are in the array.
        let run = |from, to, count| unsafe { first_run(start + from..start + to, count) };
        assert_eq!(
            [run(0, 16, 1), run(1, 16, 1), run(0, 16, 2)],
            [0, 8, 8].map(|at| Some(start + at))
        );
        assert_eq!(run(0, 15, 2), None);
    }
}
