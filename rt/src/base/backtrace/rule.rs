//! How to get from a frame to its caller's, in few enough bits to share a word with an address.

const WORD: usize = size_of::<usize>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// No table covers the code, or it says something that no other rule can.
    Unknown,
    /// The thread's first frame.
    Outermost,
    /// The frame pointer leads to the caller's frame pointer and the return address.
    FramePointer,
    /// The frame pointer leads to the caller, and the function's module holds checked code.
    Checked,
    /// The frame starts at the stack pointer, and its last word is the return address.
    Sized {
        bytes: usize,
        /// How far before the frame's end the caller's frame pointer is; zero if it was left alone.
        saved_at: usize,
        /// Its module holds checked code, and some checked code keeps no frame pointers.
        is_checked: bool,
    },
}

impl Rule {
    pub const BITS: u32 = 29;
    /// Registers are saved first, so these bits are ample for `saved_at`. The rest suffice for
    /// frames of 16 MB.
    const SAVED_AT_BITS: u32 = 7;
    /// The size is stored above `saved_at` and the bit for `is_checked`.
    const SIZE_SHIFT: u32 = Rule::SAVED_AT_BITS + 1;

    #[inline(always)]
    pub fn is_checked(self) -> bool {
        matches!(self, Rule::Checked | Rule::Sized { is_checked: true, .. })
    }

    /// A rule that does not fit becomes `Unknown`, which is zero.
    #[inline(always)]
    pub fn pack(self) -> usize {
        match self {
            Rule::Unknown => 0,
            Rule::Outermost => 1,
            Rule::FramePointer => 2,
            Rule::Checked => 3,
            Rule::Sized { bytes, saved_at, is_checked } => {
                let fits = (bytes | saved_at).is_multiple_of(WORD)
                    && (WORD..WORD << (Rule::BITS - Rule::SIZE_SHIFT)).contains(&bytes)
                    && saved_at <= bytes
                    && saved_at < WORD << Rule::SAVED_AT_BITS;
                let low = usize::from(is_checked) << Rule::SAVED_AT_BITS | (saved_at / WORD);
                if fits { (bytes / WORD) << Rule::SIZE_SHIFT | low } else { 0 }
            }
        }
    }

    #[inline(always)]
    pub fn unpack(bits: usize) -> Rule {
        match (bits >> Rule::SIZE_SHIFT, bits % (1 << Rule::SAVED_AT_BITS)) {
            (0, 1) => Rule::Outermost,
            (0, 2) => Rule::FramePointer,
            (0, 3) => Rule::Checked,
            (0, _) => Rule::Unknown,
            (words, saved_at) => Rule::Sized {
                bytes: words * WORD,
                saved_at: saved_at * WORD,
                is_checked: bits >> Rule::SAVED_AT_BITS & 1 != 0,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_survives_packing_or_becomes_unknown() {
        let sized = |bytes, saved_at| Rule::Sized { bytes, saved_at, is_checked: bytes == 8 };
        let plain = [Rule::Unknown, Rule::Outermost, Rule::FramePointer, Rule::Checked];
        for rule in plain.into_iter().chain([sized(8, 0), sized((16 << 20) - 8, 1016)]) {
            assert!(rule.pack() < 1 << Rule::BITS);
            assert_eq!(Rule::unpack(rule.pack()), rule);
        }
        for rule in
            [sized(0, 0), sized(12, 0), sized(16 << 20, 0), sized(16, 24), sized(4096, 1024)]
        {
            assert_eq!(Rule::unpack(rule.pack()), Rule::Unknown, "{rule:?}");
        }
    }
}
