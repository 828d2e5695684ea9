//! The distance shadow: one byte for each 8-byte granule of the address space.
//!
//! The offset and the number of address bits come from [`crate::target`]. On x86-64 Linux:
//!
//! ```text
//! 0x0000_0000_0000 ┬ program (executables that are not position-independent)
//! 0x0000_7fff_8000 ┼ shadow of all 47 bits: OFFSET + address / 8
//! 0x1000_7fff_8000 ┼ program (executable, libraries, stacks, our heap)
//! 0x8000_0000_0000 ┴
//! ```
//!
//! The shadow of the shadow's own range is the *gap*. It is inaccessible, so that the check of a wild
//! pointer into that range faults. Code that reads the shadow of a pointer that may never be used takes
//! the range's first granule in place of any other of it. That one is readable, and has a mark.
//!
//! A byte up to [`MAX_DISTANCE`] is
//! `MAX_DISTANCE - min(MAX_DISTANCE, bytes from this granule to the object's end)`. Zero therefore
//! reads "plenty, or not ours". A larger byte is a [`Mark`]. A distance may be too short, which costs
//! a trip to the slow path, but never too long.

pub const GRANULE_SHIFT: u32 = 3;
pub const GRANULE: usize = 1 << GRANULE_SHIFT;

/// The longest distance that one shadow byte can state.
pub const MAX_DISTANCE: usize = 240;

/// The longest range that one shadow byte can clear, wherever in its granule the range starts.
pub const MAX_SPAN: usize = MAX_DISTANCE - GRANULE;

/// Why a granule has no addressable bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Mark {
    HeapRedzone = MAX_DISTANCE as u8 + 1,
    Freed,
    StackRedzone,
    OutOfScope,
    Returned,
    GlobalRedzone,
    UserPoison,
    /// Storage that a container holds, and has no element in.
    SpareCapacity,
    /// The element count that `new[]` keeps before an array.
    ArrayCookie,
    /// The first granule of a frame on the real stack.
    FrameStart,
    // The headers come last, so that one comparison finds any of them.
    /// An object starts in the next granule, and this one holds its size.
    Header,
    /// The header of a live heap block with no poison inside, whose size alone clears an access.
    IntactHeader,
    /// A [`Mark::Header`] whose object the program also reaches from a pointer that lies outside it.
    ShiftedHeader,
    /// A [`Mark::IntactHeader`] whose object the program also reaches from a pointer that lies
    /// outside it.
    IntactShiftedHeader,
}

impl Mark {
    const ALL: [Mark; 14] = [
        Mark::HeapRedzone,
        Mark::Freed,
        Mark::StackRedzone,
        Mark::OutOfScope,
        Mark::Returned,
        Mark::GlobalRedzone,
        Mark::UserPoison,
        Mark::SpareCapacity,
        Mark::ArrayCookie,
        Mark::FrameStart,
        Mark::Header,
        Mark::IntactHeader,
        Mark::ShiftedHeader,
        Mark::IntactShiftedHeader,
    ];

    /// Whether the program asked for the mark, and so may take it away again.
    #[inline(always)]
    pub fn is_poison(self) -> bool {
        matches!(self, Mark::UserPoison | Mark::SpareCapacity)
    }

    #[inline(always)]
    pub fn is_header(self) -> bool {
        self as u8 >= Mark::Header as u8
    }

    #[inline(always)]
    pub fn is_intact_header(self) -> bool {
        matches!(self, Mark::IntactHeader | Mark::IntactShiftedHeader)
    }

    pub fn from_byte(byte: u8) -> Option<Mark> {
        Mark::ALL.get(usize::from(byte.checked_sub(Mark::ALL[0] as u8)?)).copied()
    }
}

/// The shadow byte of a granule that starts `distance` bytes before its object's end.
pub const fn encode_distance(distance: usize) -> u8 {
    MAX_DISTANCE.saturating_sub(distance) as u8
}

/// How many bytes from its granule's start a shadow byte vouches for.
pub const fn decode_distance(byte: u8) -> usize {
    MAX_DISTANCE.saturating_sub(byte as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_round_trip_up_to_the_longest() {
        for distance in 0..1000 {
            assert_eq!(decode_distance(encode_distance(distance)), distance.min(MAX_DISTANCE));
        }
        assert_eq!(encode_distance(usize::MAX), 0);
    }

    #[test]
    fn marks_round_trip_and_vouch_for_nothing() {
        for mark in Mark::ALL {
            assert_eq!(Mark::from_byte(mark as u8), Some(mark));
            assert_eq!(decode_distance(mark as u8), 0);
        }
        assert_eq!(Mark::from_byte(MAX_DISTANCE as u8), None);
        assert_eq!(Mark::from_byte(u8::MAX), None);
    }
}
