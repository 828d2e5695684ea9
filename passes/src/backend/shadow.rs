//! Finds and reads the shadow from checked code.

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT, MAX_DISTANCE};
use coretrace_abi::symbols::GRANULE_MASK;
use coretrace_abi::target::Target;

use super::check::Bound;
use super::runtime;
use crate::ir::{Builder, Predicate, Value};

/// The shadow mapping of one target. Its methods take an address as a pointer or as a word.
#[derive(Clone, Copy)]
pub struct Shadow(&'static Target);

impl Shadow {
    pub fn of(target: &'static Target) -> Shadow {
        Shadow(target)
    }

    /// A pointer to the shadow byte of a valid address.
    pub fn address_of(self, builder: &Builder, address: Value) -> Value {
        self.address_of_granule(builder, self.granule_of(builder, address))
    }

    /// Loads the shadow byte, as a word, of an address that is about to be used. If the address is
    /// wild, this may fault in place of the access.
    pub fn load(self, builder: &Builder, address: Value) -> Value {
        builder.to_word(self.load_granule(builder, self.granule_of(builder, address)))
    }

    /// Loads the shadow byte of an address that may hold any 64 bits. This never faults.
    pub fn load_any(self, builder: &Builder, address: Value) -> Value {
        self.load_granule(builder, self.granule_of_any(builder, address))
    }

    /// Gives `MAX_DISTANCE` less the bytes that `byte`, the shadow of `address`, vouches for from
    /// there on.
    pub fn distance_used(builder: &Builder, byte: Value, address: Value) -> Value {
        let into_granule = builder.and(builder.to_word(address), builder.word(GRANULE as u64 - 1));
        builder.add(builder.to_word(byte), into_granule)
    }

    /// The bounds that hold if one shadow byte vouches for `length` bytes from `address`, which may hold
    /// any 64 bits.
    pub fn range_bounds(self, builder: &Builder, address: Value, length: Value) -> [Bound; 2] {
        let byte = self.load_any(builder, address);
        let end = builder.add(Shadow::distance_used(builder, byte, address), length);
        // A length near 2^64 wraps `end`, so it is bounded as well.
        [end, length].map(|value| Bound { value, limit: builder.word(MAX_DISTANCE as u64) })
    }

    fn granule_of(self, builder: &Builder, address: Value) -> Value {
        match self.0.ignores_top_byte {
            true => self.granule_of_low_bits(builder, address),
            false => granule_of_all_bits(builder, address),
        }
    }

    /// A granule whose shadow is readable. It lacks the bits that no address has under this kernel, and
    /// keeps out of the gap.
    pub(super) fn granule_of_any(self, builder: &Builder, address: Value) -> Value {
        let (granule, last_in_gap) = if self.0.has_fixed_geometry() {
            (self.granule_of_low_bits(builder, address), builder.word((1 << self.0.gap_bits()) - 1))
        } else {
            let mask = builder
                .load_unchecked(builder.module.int_type(64), runtime::data(builder, GRANULE_MASK));
            // The runtime has set it before any checked code runs.
            mask.as_inst().expect("a load").set_metadata("invariant.load", &[]);
            (
                builder.and(granule_of_all_bits(builder, address), mask),
                granule_of_all_bits(builder, mask),
            )
        };
        let substitute = builder.word(self.0.substitute_granule() as u64);
        let is_outside =
            builder.compare(builder.sub(granule, substitute), Predicate::Above, last_in_gap);
        builder.select(is_outside, granule, substitute)
    }

    /// Drops the bits that no address has under any kernel.
    fn granule_of_low_bits(self, builder: &Builder, address: Value) -> Value {
        let unused_bits = u64::from(64 - self.0.address_bits);
        let address = builder.shift_left(builder.to_word(address), builder.word(unused_bits));
        builder.shift_right(address, builder.word(unused_bits + u64::from(GRANULE_SHIFT)))
    }

    pub(super) fn load_granule(self, builder: &Builder, granule: Value) -> Value {
        builder
            .load_unchecked(builder.module.int_type(8), self.address_of_granule(builder, granule))
    }

    fn address_of_granule(self, builder: &Builder, granule: Value) -> Value {
        builder.to_pointer(builder.add(granule, builder.word(self.0.shadow_offset as u64)))
    }
}

fn granule_of_all_bits(builder: &Builder, address: Value) -> Value {
    builder.shift_right(builder.to_word(address), builder.word(GRANULE_SHIFT.into()))
}
