//! Outlined checks, whose fast path is in the runtime too. Very long unoptimized functions call them
//! by the C convention:
//!
//! ```text
//! pointer CHECK_OUTLINED(pointer, site)
//! pointer CHECK_OUTLINED_FROM_BASE(pointer, site, base)
//! ```
//!
//! Both test the shadow byte of `pointer`, and the access is at `pointer` plus the site's offset. The
//! second also tests that `pointer` is within the limit of `base`; for the first, `pointer` is the base.
//! They return `pointer`, so that the caller need not spill it.

use crate::slow_path::AccessInfo;

/// What is constant about one check. It travels as one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// The check holds if the shadow byte is at most this. It is the word's lowest byte.
    pub sure_limit: u8,
    /// Failing that, it holds if `shadow + (pointer & 7)` is at most this. It is the rest of the word's
    /// lower half.
    pub exact_limit: u8,
    pub info: AccessInfo,
}

impl Site {
    pub fn encode(self) -> u64 {
        let info = u64::from(self.info.encode() as u32);
        u64::from(self.sure_limit) | u64::from(self.exact_limit) << 8 | info << 32
    }

    #[inline(always)]
    pub fn decode(word: u64) -> Site {
        let info = AccessInfo::decode((word >> 32) as i32);
        Site { sure_limit: word as u8, exact_limit: (word >> 8) as u8, info }
    }
}
