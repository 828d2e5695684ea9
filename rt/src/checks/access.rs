//! One access of the program's, as data.

use coretrace_abi::slow_path::Provenance;
use coretrace_abi::symbols::Direction;

use crate::memory::shadow;
use crate::sys::cpu::untagged;

/// No object is this large, so such a size is a negative one, and walking it would take minutes.
pub const ABSURD_SIZE: usize = 1 << 40;
const SEARCHED_OF_ABSURD: usize = 1 << 24;

#[derive(Clone, Copy)]
pub struct Access {
    pub address: usize,
    pub size: usize,
    pub direction: Direction,
    /// The pointer that the program derived the address from; the address itself if unknown.
    pub base: usize,
    pub provenance: Provenance,
}

impl Access {
    #[inline(always)]
    pub fn from_base(base: usize, address: usize, size: usize, direction: Direction) -> Access {
        let (address, base) = (untagged(address), untagged(base));
        Access { address, size, direction, base, provenance: Provenance::Likely }
    }

    #[inline]
    pub fn first_bad_byte(&self) -> Option<usize> {
        if self.size < ABSURD_SIZE {
            return shadow::first_bad_byte(self.address, self.size);
        }
        shadow::first_bad_byte(self.address, SEARCHED_OF_ABSURD).or(Some(self.address))
    }
}
