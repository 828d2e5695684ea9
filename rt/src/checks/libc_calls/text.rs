//! A C string, narrow or wide, that a library call is about to read.

use crate::sys::c_strings::{self, WIDE_CHARACTER_SIZE};
use crate::sys::memory::PAGE;

/// The longest that a wide character gets in UTF-8.
const MOST_BYTES_PER_CHARACTER: usize = 4;

/// A word with a one in each byte.
const ONES: u64 = u64::MAX / 0xff;

#[derive(Clone, Copy)]
pub struct Text {
    address: usize,
    is_wide: bool,
}

impl Text {
    /// # Safety
    /// `address` is null, or the program is reading the string there as far as the methods are told.
    #[inline(always)]
    pub unsafe fn new(address: usize, is_wide: bool) -> Text {
        Text { address, is_wide }
    }

    pub fn address(self) -> usize {
        self.address
    }

    fn unit(self) -> usize {
        if self.is_wide { WIDE_CHARACTER_SIZE } else { 1 }
    }

    #[inline(always)]
    fn at(self, index: usize) -> u32 {
        // SAFETY: see `new`.
        unsafe {
            match self.is_wide {
                true => (self.address as *const u32).add(index).read_unaligned(),
                false => (self.address as *const u8).add(index).read().into(),
            }
        }
    }

    pub fn characters(self) -> impl Iterator<Item = u32> + Clone {
        (0..)
            .map(move |index| if self.address == 0 { 0 } else { self.at(index) })
            .take_while(|&c| c != 0)
    }

    /// The length in characters, or `limit` if that is less.
    #[inline(always)]
    pub fn length(self, limit: usize) -> usize {
        let limit = limit.min(isize::MAX as usize / 8);
        if self.address == 0 {
            return 0;
        }
        // SAFETY: see `new`.
        unsafe { c_strings::length(self.address, self.is_wide, limit) }
    }

    /// The size in bytes. A string that reaches `limit` characters needs no terminator.
    #[inline(always)]
    pub fn size_with_terminator(self, limit: usize) -> usize {
        (self.length(limit) + 1).min(limit) * self.unit()
    }

    /// How many characters of a wide string it takes at the least to fill `bytes` of narrow output.
    pub fn needed_to_fill(self, mut bytes: usize) -> usize {
        let (mut characters, mut count) = (self.characters(), 0);
        while bytes > 0 {
            count += 1;
            let Some(character) = characters.next() else { break };
            bytes =
                bytes.saturating_sub(if character < 0x80 { 1 } else { MOST_BYTES_PER_CHARACTER });
        }
        count
    }

    /// The character at `index`, or else a byte that no syntax has a use for if it is not ASCII.
    #[inline(always)]
    pub fn ascii_at(self, index: usize) -> u8 {
        self.at(index).min(0x80) as u8
    }

    /// The index of the first `wanted` from `index` on, or else of the terminator.
    #[inline(always)]
    pub fn find(self, mut index: usize, wanted: u8) -> usize {
        while let Some(word) = self.word_at(index) {
            let stops = first_zero_byte(word) | first_zero_byte(word ^ (ONES * u64::from(wanted)));
            if stops != 0 {
                return index + stops.trailing_zeros() as usize / 8;
            }
            index += size_of::<u64>();
        }
        while self.at(index) != 0 && self.at(index) != u32::from(wanted) {
            index += 1;
        }
        index
    }

    /// How many characters `strtol` reads at the least.
    #[inline(always)]
    pub fn read_for_number(self, base: usize) -> usize {
        if self.address == 0 || base == 1 || base > 36 {
            return 0;
        }
        let mut index = 0;
        // Unlike Rust, C counts the vertical tab as white space.
        while matches!(self.ascii_at(index), b' ' | b'\t'..=b'\r') {
            index += 1;
        }
        index += usize::from(matches!(self.ascii_at(index), b'+' | b'-'));
        let base = match (base, self.ascii_at(index)) {
            (0 | 16, b'0') if self.ascii_at(index + 1).eq_ignore_ascii_case(&b'x') => {
                index += 2;
                16
            }
            (0, b'0') => 8,
            (0, _) => 10,
            _ => base as u8,
        };
        let is_digit = |c: u8| {
            c.wrapping_sub(b'0') < base.min(10)
                || base > 10 && (c | 0x20).wrapping_sub(b'a') < base - 10
        };
        while is_digit(self.ascii_at(index)) {
            index += 1;
        }
        index + 1
    }

    /// How many characters of each string a comparison looks at.
    #[inline(always)]
    pub fn compared_with(self, other: Text, limit: usize, folds_case: bool) -> usize {
        if self.address == 0 || other.address == 0 {
            return 0;
        }
        let fold = |c: u32| c_strings::lower_case(c, self.is_wide);
        let mut index = 0;
        while index < limit {
            if let (Some(a), Some(b)) = (self.word_at(index), other.word_at(index)) {
                let stops = (a ^ b) | first_zero_byte(a);
                // A constant step lets the next loads start before these end.
                if stops == 0 {
                    index += size_of::<u64>();
                    continue;
                }
                index += stops.trailing_zeros() as usize / 8;
                if index >= limit {
                    break;
                }
            }
            let (a, b) = (self.at(index), other.at(index));
            index += 1;
            if a == 0 || a != b && !(folds_case && fold(a) == fold(b)) {
                return index;
            }
        }
        limit
    }

    /// Eight narrow characters from `index` on, with the first in the lowest byte, if they lie on one
    /// page. Those past the string's end are then as readable as the first.
    #[inline(always)]
    fn word_at(self, index: usize) -> Option<u64> {
        let address = self.address + index;
        let is_whole = !self.is_wide && address % PAGE <= PAGE - size_of::<u64>();
        // SAFETY: see `new` for the first byte, and the others share its page.
        is_whole.then(|| u64::from_le(unsafe { (address as *const u64).read_unaligned() }))
    }
}

/// A word whose lowest set bit is in the lowest zero byte of `word`, or zero if that has none.
#[inline(always)]
fn first_zero_byte(word: u64) -> u64 {
    word.wrapping_sub(ONES) & !word & (ONES << 7)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::memory::Pages;

    /// Puts the bytes just before a page that cannot be read.
    fn at_page_end(bytes: &[u8], run: impl FnOnce(Text)) {
        let (_, guard) = Pages::new(2 * PAGE).unwrap().split_at(PAGE);
        guard.make_inaccessible().unwrap();
        let start = guard.start - bytes.len();
        // SAFETY: the bytes fit in the first page.
        unsafe {
            (start as *mut u8).copy_from(bytes.as_ptr(), bytes.len());
            run(Text::new(start, false));
        }
    }

    #[test]
    fn a_comparison_stops_at_the_first_difference_terminator_or_limit() {
        for length in 0..20 {
            let start = b"ab\x01\x80\xffcdefghijklmnopq"[..length].to_vec();
            let with = |end: &[u8]| [&start, end].concat();
            let mut roomy = with(b"x");
            roomy.resize(64, 0);
            // SAFETY: the vector ends in zeroes.
            let roomy = unsafe { Text::new(roomy.as_ptr() as usize, false) };
            for (end, exact, folded) in [
                (&b"\0"[..], 1, 1),
                (b"y", 1, 1),
                (b"x\0", 2, 2),
                (b"X\0", 1, 2),
                (b"x\0padding", 2, 2),
            ] {
                at_page_end(&with(end), |text| {
                    for (limit, (a, b)) in
                        (0..30).flat_map(|n| [(n, (text, roomy)), (n, (roomy, text))])
                    {
                        assert_eq!(a.compared_with(b, limit, false), limit.min(length + exact));
                        assert_eq!(a.compared_with(b, limit, true), limit.min(length + folded));
                    }
                });
            }
        }
    }

    #[test]
    fn a_search_stops_at_its_character_or_the_terminator() {
        for (length, end) in
            (0..20).flat_map(|n| [&b"%"[..], b"\0", b"\0%padding"].map(|end| (n, end)))
        {
            let bytes = [&b"$&\x01\xa5\x80abcdefghijklmnopq"[..length], end].concat();
            at_page_end(&bytes, |text| assert_eq!(text.find(0, b'%'), length));
        }
    }

    #[test]
    fn a_number_is_read_to_one_past_its_last_digit() {
        let numbers = [
            ("\0", 10),
            (" \t-12x", 10),
            ("+0x1fg", 0),
            ("0XFg", 16),
            ("0x", 10),
            ("078", 0),
            ("zZ9.", 36),
        ];
        for (text, base) in numbers {
            at_page_end(text.as_bytes(), |it| assert_eq!(it.read_for_number(base), text.len()));
        }
        at_page_end(b"", |text| assert_eq!(text.read_for_number(37), 0));
    }
}
