//! The slow-path arguments: what checked code tells the runtime of an access that failed its fast path.
//!
//! The portable back end passes them to [`crate::symbols::PORTABLE_CHECK`] by the C convention. The
//! others push them, as x86-64 does here:
//!
//! ```text
//! push size       only for CHECK_RANGE
//! push index      for CHECK_RANGE and CHECK_INDEXED
//! push base
//! push info       an `AccessInfo`; the address is base + index + its offset
//! call hook       which pops them all, and keeps every register but the flags
//! jmp  site       only in a stub; always five bytes
//! ```
//!
//! Nothing goes in a fixed register, so a check costs the code around it no moves and no spills.

use crate::symbols::Direction;

/// The size takes the lowest byte, the flags the next bits, and the offset the rest.
const IS_WRITE: i32 = 1 << 8;
const IS_FROM_BASE: i32 = 1 << 9;
const IS_CERTAIN: i32 = 1 << 10;
pub const IS_IN_STUB: i32 = 1 << 11;
pub const OFFSET_SHIFT: u32 = 12;

/// Whether an access must stay in the object that its base points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// The base says nothing of the object.
    Unknown,
    /// The access must stay in the object, unless the base was shifted out of another object or the
    /// index is a distance to one.
    Likely,
    /// The compiler saw where both the base and the index come from, so the access must stay in the
    /// object.
    Certain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessInfo {
    /// The access's size in bytes, or zero if that is an argument of its own.
    pub size: u8,
    pub direction: Direction,
    pub provenance: Provenance,
    /// Whether the call lies outside its function, and so the jump after it names the site.
    pub is_in_stub: bool,
    pub offset: i32,
}

impl AccessInfo {
    pub fn fits(offset: i64) -> bool {
        i64::from((offset as i32) << OFFSET_SHIFT >> OFFSET_SHIFT) == offset
    }

    pub fn encode(self) -> i32 {
        assert!(AccessInfo::fits(self.offset.into()));
        let flag = |is_set: bool, bit| if is_set { bit } else { 0 };
        i32::from(self.size)
            | flag(self.direction == Direction::Write, IS_WRITE)
            | flag(self.provenance != Provenance::Unknown, IS_FROM_BASE)
            | flag(self.provenance == Provenance::Certain, IS_CERTAIN)
            | flag(self.is_in_stub, IS_IN_STUB)
            | self.offset << OFFSET_SHIFT
    }

    #[inline(always)]
    pub fn decode(word: i32) -> AccessInfo {
        AccessInfo {
            size: word as u8,
            direction: if word & IS_WRITE == 0 { Direction::Read } else { Direction::Write },
            provenance: match word & (IS_FROM_BASE | IS_CERTAIN) {
                0 => Provenance::Unknown,
                IS_FROM_BASE => Provenance::Likely,
                _ => Provenance::Certain,
            },
            is_in_stub: word & IS_IN_STUB != 0,
            offset: word >> OFFSET_SHIFT,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widest_offsets_survive_beside_every_flag() {
        for offset in [-(1 << 19), -1, 0, (1 << 19) - 1] {
            for (is_in_stub, direction) in [(false, Direction::Read), (true, Direction::Write)] {
                for provenance in [Provenance::Unknown, Provenance::Likely, Provenance::Certain] {
                    let info = AccessInfo { size: 232, direction, provenance, is_in_stub, offset };
                    assert_eq!(AccessInfo::decode(info.encode()), info);
                }
            }
        }
        assert!(![1 << 19, -(1 << 19) - 1, 1 << 32].into_iter().any(AccessInfo::fits));
    }
}
