//! What a loop knows of the memory at a root. It lies in the function's frame.

/// All zeroes are a valid memo, for a null root.
#[repr(C)]
pub struct Memo {
    pub root: usize,
    /// How many bytes from the root on are surely addressable and in its object.
    pub extent: usize,
    /// The greatest offset that is not a provenance error.
    pub limit: usize,
    /// Counts down the accesses outside the extent. Below zero, the loop asks for a longer one.
    pub misses_left: isize,
}
