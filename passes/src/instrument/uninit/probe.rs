//! A probe is a quick test inline, and cold code that is written later.

use coretrace_abi::uninit::{FILTER_SHIFT, LARGEST_DRIFT, OPEN_FILTER, PATTERN, SHARED_BITS, WORD};

use crate::analysis::address::Address;
use crate::backend::Backend;
use crate::backend::cold::{ColdBlock, ColdBlocks};
use crate::ir::{Builder, Function, Location, Predicate, Value};

/// Cold code in the making. All of it has the probe's source location.
pub struct Cold<'a> {
    pub block: ColdBlock<'a>,
    pub backend: &'a dyn Backend,
    location: Option<Location>,
}

impl Cold<'_> {
    pub fn builder(&self) -> &Builder {
        self.block.builder.set_location(self.location);
        &self.block.builder
    }

    pub fn continue_if(&mut self, condition: impl FnOnce(&Builder) -> Value) {
        let condition = self.builder().freeze(condition(self.builder()));
        self.block.continue_if(condition);
    }

    /// Computes a pointer anew, as a word. The program's own then need not be kept in a register.
    pub fn address(&self, pointer: Value, offset: u64) -> Value {
        let builder = self.builder();
        let address = Address::of(pointer, builder.module);
        builder.to_word(address.base.build(builder, address.offset.wrapping_add(offset as i64)))
    }
}

type Writer = Box<dyn FnOnce(Cold)>;

pub struct Probes {
    function: Function,
    filter: Value,
    pending: Vec<(Value, Option<Location>, Writer)>,
}

impl Probes {
    pub fn new(function: Function, filter: Value) -> Probes {
        Probes { function, filter, pending: Vec::new() }
    }

    /// `condition` is the builder's last result. Pointers that `write` needs must be read from the
    /// instructions that use them, since locals move meanwhile.
    pub fn add(&mut self, builder: &Builder, condition: Value, write: impl FnOnce(Cold) + 'static) {
        let condition = if condition.is_constant() { builder.freeze(condition) } else { condition };
        self.pending.push((condition, builder.location(), Box::new(write)));
    }

    pub fn finish(self, backend: &dyn Backend) {
        let mut blocks = ColdBlocks::new(self.function);
        for (condition, location, write) in self.pending {
            write(Cold { block: blocks.add(condition), backend, location });
        }
        blocks.connect();
    }

    /// Whether a narrow integer may be a part of the pattern, while that matters.
    pub fn passes_filter(&self, builder: &Builder, value: Value) -> Value {
        let byte = builder.module.int_type(8);
        let low = builder.cast_word(bits_of(builder, value), byte);
        let shifted = builder.shift_left(low, byte.constant(FILTER_SHIFT.into()));
        builder.compare(shifted, Predicate::Equal, builder.load_unchecked(byte, self.filter))
    }

    pub fn is_filter_open(&self, builder: &Builder) -> Value {
        let byte = builder.module.int_type(8);
        let filter = builder.load_unchecked(byte, self.filter);
        builder.compare(filter, Predicate::Equal, byte.constant(OPEN_FILTER.into()))
    }
}

/// A scalar as an integer.
fn bits_of(builder: &Builder, value: Value) -> Value {
    match value.ty() {
        ty if ty.is_pointer() => builder.to_word(value),
        ty if ty.integer_bits().is_some() => value,
        ty => builder
            .bit_cast(value, builder.module.int_type(8 * builder.module.store_size_of(ty) as u32)),
    }
}

/// Whether the word at this offset of a scalar, or any word of a vector, equals the pattern.
pub fn has_pattern(builder: &Builder, value: Value, offset: u8) -> Value {
    let (module, word) = (builder.module, builder.module.int_type(32));
    if value.ty().lane_count().is_some() {
        let count = (module.store_size_of(value.ty()) / WORD as u64) as u32;
        let words = builder.bit_cast(value, word.vector(count));
        let matches = builder.compare(words, Predicate::Equal, word.splat(PATTERN.into(), count));
        let mask = builder.bit_cast(matches, module.int_type(count));
        return builder.compare(mask, Predicate::Unequal, mask.ty().zero());
    }
    let mut bits = bits_of(builder, value);
    if offset > 0 {
        bits = builder.shift_right(bits, bits.ty().constant(8 * u64::from(offset)));
    }
    builder.compare(builder.cast_word(bits, word), Predicate::Equal, word.constant(PATTERN.into()))
}

/// Whether the low word of an integer is near the pattern.
pub fn is_near(builder: &Builder, value: Value) -> Value {
    let word = builder.module.int_type(32);
    let least = word.constant((PATTERN - LARGEST_DRIFT).into());
    let distance = builder.sub(builder.cast_word(value, word), least);
    builder.compare(word.constant((2 * LARGEST_DRIFT).into()), Predicate::Above, distance)
}

/// Whether the low byte of an integer is the pattern's for this address.
pub fn is_own_byte(builder: &Builder, value: Value, address: Value) -> Value {
    let byte = builder.module.int_type(8);
    let bits =
        builder.shift_left(builder.and(address, builder.word(WORD as u64 - 1)), builder.word(3));
    let own = builder.cast_word(builder.shift_right(builder.word(PATTERN.into()), bits), byte);
    builder.compare(builder.cast_word(bits_of(builder, value), byte), Predicate::Equal, own)
}

/// Whether the word of memory around an address is like the pattern.
pub fn is_alike(builder: &Builder, address: Value) -> Value {
    let ty = builder.module.int_type(32);
    let start = builder.to_pointer(builder.and(address, builder.word(!(WORD as u64 - 1))));
    let bits = builder.and(builder.load_unchecked(ty, start), ty.constant(SHARED_BITS.into()));
    builder.compare(bits, Predicate::Equal, ty.constant((PATTERN & SHARED_BITS).into()))
}
