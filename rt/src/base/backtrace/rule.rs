//! How to get from a frame to its caller's, in few enough bits to share a word with an address.

use coretrace_abi::target::HOST;

use crate::sys::cpu::dwarf::{ABOVE_BITS, SAVED_AT_BITS};
use crate::sys::memory::PAGE;

const WORD: usize = size_of::<usize>();

/// `above` is the number of bytes that a frame has above its return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// No table covers the code, or it says something that no other rule can.
    Unknown,
    /// The thread's first frame.
    Outermost,
    /// The frame pointer leads to the caller's frame pointer and the return address.
    FramePointer { above: usize },
    /// The frame pointer leads to the caller, and the function's module holds checked code.
    Checked { above: usize },
    /// The frame starts at the stack pointer, and its return address ends `bytes` further up.
    Sized {
        bytes: usize,
        above: usize,
        /// How far before that end the caller's frame pointer is; zero if it was left alone.
        saved_at: usize,
        /// Its module holds checked code, and some checked code keeps no frame pointers.
        is_checked: bool,
    },
}

impl Rule {
    /// What the number of a page leaves of a word.
    pub const BITS: u32 = usize::BITS - (HOST.address_bits - PAGE.ilog2());
    /// From the lowest bit up, these hold `saved_at`, `is_checked`, `above` and `bytes`.
    const ABOVE_SHIFT: u32 = SAVED_AT_BITS + 1;
    const SIZE_SHIFT: u32 = Rule::ABOVE_SHIFT + ABOVE_BITS;

    #[inline(always)]
    pub fn is_checked(self) -> bool {
        matches!(self, Rule::Checked { .. } | Rule::Sized { is_checked: true, .. })
    }

    /// A rule that does not fit becomes `Unknown`, which is zero.
    #[inline(always)]
    pub fn pack(self) -> usize {
        let (rest, above) = match self {
            Rule::Unknown => (0, 0),
            Rule::Outermost => (1, 0),
            Rule::FramePointer { above } => (2, above),
            Rule::Checked { above } => (3, above),
            Rule::Sized { bytes, above, saved_at, is_checked } => {
                let fits = (bytes | saved_at).is_multiple_of(WORD)
                    && (WORD..WORD << (Rule::BITS - Rule::SIZE_SHIFT)).contains(&bytes)
                    && saved_at <= bytes
                    && saved_at < WORD << SAVED_AT_BITS;
                let low = usize::from(is_checked) << SAVED_AT_BITS | (saved_at / WORD);
                if fits { ((bytes / WORD) << Rule::SIZE_SHIFT | low, above) } else { (0, 0) }
            }
        };
        let fits = above.is_multiple_of(WORD) && above < WORD << ABOVE_BITS;
        if fits { rest | (above / WORD) << Rule::ABOVE_SHIFT } else { 0 }
    }

    #[inline(always)]
    pub fn above_in(bits: usize) -> usize {
        ((bits % (1 << Rule::SIZE_SHIFT)) >> Rule::ABOVE_SHIFT) * WORD
    }

    #[inline(always)]
    pub fn unpack(bits: usize) -> Rule {
        let above = Rule::above_in(bits);
        match (bits >> Rule::SIZE_SHIFT, bits % (1 << SAVED_AT_BITS)) {
            (0, 1) => Rule::Outermost,
            (0, 2) => Rule::FramePointer { above },
            (0, 3) => Rule::Checked { above },
            (0, _) => Rule::Unknown,
            (words, saved_at) => Rule::Sized {
                bytes: words * WORD,
                above,
                saved_at: saved_at * WORD,
                is_checked: bits >> SAVED_AT_BITS & 1 != 0,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_survives_packing_or_becomes_unknown() {
        let [size, saved, above] = [Rule::BITS - Rule::SIZE_SHIFT, SAVED_AT_BITS, ABOVE_BITS]
            .map(|it| (WORD << it) - WORD);
        let sized =
            |bytes, saved_at| Rule::Sized { bytes, above, saved_at, is_checked: bytes == 8 };
        let framed = [Rule::FramePointer { above }, Rule::Checked { above: 0 }];
        let others = [Rule::Unknown, Rule::Outermost, sized(8, 0), sized(size, saved)];
        for rule in framed.into_iter().chain(others) {
            assert!(rule.pack() < 1 << Rule::BITS);
            assert_eq!(Rule::unpack(rule.pack()), rule);
        }
        let too_large =
            [sized(size + 8, 0), sized(4096, saved + 8), Rule::Checked { above: above + 8 }];
        for rule in too_large.into_iter().chain([sized(0, 0), sized(12, 0), sized(16, 24)]) {
            assert_eq!(Rule::unpack(rule.pack()), Rule::Unknown, "{rule:?}");
        }
    }
}
