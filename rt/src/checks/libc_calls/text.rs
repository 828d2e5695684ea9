//! A C string, narrow or wide, that a library call is about to read.

use crate::sys::c_strings::{self, WIDE_CHARACTER_SIZE};

/// The longest that a wide character gets in UTF-8.
const MOST_BYTES_PER_CHARACTER: usize = 4;

#[derive(Clone, Copy)]
pub struct Text {
    address: usize,
    is_wide: bool,
}

impl Text {
    /// # Safety
    /// `address` is null, or the program is reading the string there as far as the methods are told.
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
    pub fn length(self, limit: usize) -> usize {
        let limit = limit.min(isize::MAX as usize / 8);
        if self.address == 0 {
            return 0;
        }
        // SAFETY: see `new`.
        unsafe { c_strings::length(self.address, self.is_wide, limit) }
    }

    /// The size in bytes. A string that reaches `limit` characters needs no terminator.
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

    /// How many characters `strtol` reads at the least.
    pub fn read_for_number(self, base: usize) -> usize {
        let as_ascii = |c: u32| u8::try_from(c).map_or('?', char::from);
        let mut characters = self.characters().map(as_ascii).enumerate().peekable();
        let mut last = None;
        while let Some(taken) = characters.next_if(|(_, c)| c.is_ascii_whitespace()) {
            last = Some(taken);
        }
        last = characters.next_if(|(_, c)| matches!(c, '+' | '-')).or(last);
        let ahead = characters.clone().map(|(_, c)| c.to_ascii_lowercase());
        let is_prefixed = matches!(base, 0 | 16) && ahead.take(2).eq(['0', 'x']);
        if is_prefixed {
            last = characters.nth(1);
        }
        let base = match (base, characters.peek()) {
            _ if is_prefixed => 16,
            (0, Some((_, '0'))) => 8,
            (0, _) => 10,
            (2..=36, _) => base as u32,
            _ => return 0,
        };
        characters
            .take_while(|(_, c)| c.is_digit(base))
            .last()
            .or(last)
            .map_or(1, |(index, _)| index + 2)
    }

    /// How many characters of each string a comparison looks at.
    #[inline]
    pub fn compared_with(self, other: Text, limit: usize, folds_case: bool) -> usize {
        let fold = |c: u32| c_strings::lower_case(c, self.is_wide);
        let ends = |&index: &usize| {
            let (a, b) = (self.at(index), other.at(index));
            a == 0 || a != b && !(folds_case && fold(a) == fold(b))
        };
        if self.address == 0 || other.address == 0 {
            0
        } else {
            (0..limit).find(ends).map_or(limit, |last| last + 1)
        }
    }
}
