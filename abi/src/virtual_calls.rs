//! The fast path before a virtual call, and the arguments of its slow path.
//!
//! The portable back end passes them to [`crate::symbols::PORTABLE_VIRTUAL_CALL`] by the C convention.
//! The x86-64 back end pushes them:
//!
//! ```text
//! push salt           a random word for each site
//! push static type    the address of its mangled name, which is empty if unknown
//! push slot           the function's offset in the vtable
//! push this
//! push site           the bits of a `Site`, and `slow_path::IS_IN_STUB`
//! call hook           as in `slow_path`
//! ```

/// A word below this is a null pointer, perhaps moved on to a base class.
pub const NULL_LIMIT: usize = 4096;

/// The cache of good calls is a table of sets, each of two keys.
pub const CACHE_BYTES: usize = 512 << 10;
pub const SET_BYTES: usize = 16;
/// The bits of a key that are the offset of its set.
pub const SET_MASK: usize = CACHE_BYTES - SET_BYTES;

/// Spreads the slots that one site reaches through member pointers over the cache.
pub const SLOT_FACTOR: u64 = 0x61c8_8647;

/// Stands in the cache for a call from one site through one slot of one vtable.
pub fn key(salt: u64, vtable: u64, slot: u64) -> u64 {
    salt.wrapping_add(vtable).wrapping_add(slot.wrapping_mul(SLOT_FACTOR))
}

/// The opcode of `jbe` with a 32-bit distance. The x86-64 fast path reads the object right after such a
/// jump to its slow path, so that a fault handler can take the jump instead.
pub const JUMP_BEFORE_READ: [u8; 2] = [0x0f, 0x86];
/// A `nop` that no compiler writes, which is where [`JUMP_BEFORE_READ`] leads.
pub const LANDING: [u8; 7] = *b"\x0f\x1f\x80ctvc";

/// The constant that describes one site of the portable back end.
#[repr(C)]
pub struct SiteRecord {
    pub salt: u64,
    /// The bits of a [`Site`].
    pub site: u64,
}

/// What a site was built to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub traces_vtable: bool,
    pub traces_call: bool,
    pub diagnoses: bool,
    /// Whether it lies outside system headers, so that its own line names it.
    pub is_user_code: bool,
    /// The vtable is read only to find a virtual base, on which the call will be made.
    pub finds_base: bool,
    /// The read of the vptr has no bounds check but this one.
    pub checks_vptr: bool,
    /// The read of the slot has no bounds check but this one.
    pub checks_slot: bool,
}

impl Site {
    pub fn traces(self) -> bool {
        self.traces_vtable || self.traces_call
    }

    fn flags(&mut self) -> [&mut bool; 7] {
        [
            &mut self.traces_vtable,
            &mut self.traces_call,
            &mut self.diagnoses,
            &mut self.is_user_code,
            &mut self.finds_base,
            &mut self.checks_vptr,
            &mut self.checks_slot,
        ]
    }

    pub fn encode(mut self) -> i32 {
        self.flags().into_iter().zip(0..).map(|(flag, bit)| i32::from(*flag) << bit).sum()
    }

    pub fn decode(word: i32) -> Site {
        let mut site = Site::default();
        site.flags().into_iter().zip(0..).for_each(|(flag, bit)| *flag = word >> bit & 1 != 0);
        site
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slow_path::IS_IN_STUB;

    #[test]
    fn every_site_survives_beside_the_stub_flag() {
        for bits in 0..128 {
            assert_eq!(Site::decode(bits | IS_IN_STUB).encode(), bits);
        }
    }
}
