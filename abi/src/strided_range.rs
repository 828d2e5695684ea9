//! How checked code describes the memory that a loop is about to touch.

/// Accesses that repeat in each iteration, moved along by a step.
#[repr(C)]
pub struct StridedRange {
    /// The lowest address touched in the first iteration.
    pub start: usize,
    pub step: isize,
    /// The pointer that the addresses are derived from, or `start` if that is unknown.
    pub root: usize,
    /// The bytes from `start` that one iteration spans.
    pub size: u32,
    pub flags: u32,
}

pub const WORDS: u64 = (size_of::<StridedRange>() / 8) as u64;

pub const WRITES: u32 = 1 << 0;
/// The other ranges were worked out from these bytes, so none may write them.
pub const MUST_NOT_CHANGE: u32 = 1 << 1;
/// The root takes the same steps.
pub const ROOT_MOVES: u32 = 1 << 2;
/// The last iteration leaves the loop before these accesses.
pub const SKIPS_LAST: u32 = 1 << 3;
/// An exception or `longjmp` may end the loop long before its count.
pub const MAY_BE_CUT_SHORT: u32 = 1 << 4;
