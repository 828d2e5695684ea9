//! What checked code pushes when it asks the runtime to look at an access.
//!
//! ```text
//! push size       only for CHECK_RANGE
//! push index      for that and for CHECK_INDEXED
//! push base
//! push request    the address is base + index + the request's offset
//! call hook       which pops them all, and keeps every register but the flags
//! jmp  site       only in a stub; always five bytes
//! ```
//!
//! Nothing goes in a fixed register, so a check costs the code around it no moves and no spills.

use crate::symbols::Direction;

/// The size takes the lowest byte, the flags the next bits, and the offset the rest.
const IS_WRITE: i32 = 1 << 8;
const IS_FROM_BASE: i32 = 1 << 9;
pub const IS_IN_STUB: i32 = 1 << 10;
const OFFSET_SHIFT: u32 = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// Zero if the size is pushed.
    pub size: u8,
    pub direction: Direction,
    /// Whether the program derived the address from the base, so that it must stay in that object.
    pub is_from_base: bool,
    /// Whether the call lies outside its function, and so the jump after it names the site.
    pub is_in_stub: bool,
    pub offset: i32,
}

impl Request {
    pub fn fits(offset: i64) -> bool {
        i64::from((offset as i32) << OFFSET_SHIFT >> OFFSET_SHIFT) == offset
    }

    pub fn encode(self) -> i32 {
        assert!(Request::fits(self.offset.into()));
        let flag = |is_set: bool, bit| if is_set { bit } else { 0 };
        i32::from(self.size)
            | flag(self.direction == Direction::Write, IS_WRITE)
            | flag(self.is_from_base, IS_FROM_BASE)
            | flag(self.is_in_stub, IS_IN_STUB)
            | self.offset << OFFSET_SHIFT
    }

    #[inline(always)]
    pub fn decode(word: i32) -> Request {
        Request {
            size: word as u8,
            direction: if word & IS_WRITE == 0 { Direction::Read } else { Direction::Write },
            is_from_base: word & IS_FROM_BASE != 0,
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
        for offset in [-(1 << 20), -1, 0, (1 << 20) - 1] {
            for (is_set, direction) in [(false, Direction::Read), (true, Direction::Write)] {
                let request = Request {
                    size: 232,
                    direction,
                    is_from_base: is_set,
                    is_in_stub: !is_set,
                    offset,
                };
                assert_eq!(Request::decode(request.encode()), request);
            }
        }
        assert!(![1 << 20, -(1 << 20) - 1, 1 << 32].into_iter().any(Request::fits));
    }
}
