//! Reads the shadow from checked code.

use coretrace_abi::shadow::{ADDRESS_BITS, GRANULE, GRANULE_SHIFT, OFFSET};

use crate::ir::{Builder, Value};
use crate::selection::UNCHECKED_INSTRUCTION;

/// For a pointer that is about to be used, and so may fault if it is wild.
pub fn load(builder: &Builder, pointer: Value) -> Value {
    let granule = builder.shift_right(builder.to_word(pointer), builder.word(GRANULE_SHIFT.into()));
    builder.to_word(load_granule(builder, granule))
}

/// The granule of a pointer that may hold any 64 bits, taken so that its shadow is readable.
pub fn granule_of_any(builder: &Builder, pointer: Value) -> Value {
    let unused_bits = u64::from(64 - ADDRESS_BITS);
    let address = builder.shift_left(builder.to_word(pointer), builder.word(unused_bits));
    builder.shift_right(address, builder.word(unused_bits + u64::from(GRANULE_SHIFT)))
}

pub fn load_granule(builder: &Builder, granule: Value) -> Value {
    let address = builder.add(granule, builder.word(OFFSET as u64));
    let byte = builder.load(builder.module.int_type(8), builder.to_pointer(address));
    byte.as_inst().expect("a load").set_metadata(UNCHECKED_INSTRUCTION, &[]);
    byte
}

/// `MAX_DISTANCE` less the bytes that `byte`, the shadow of `pointer`, vouches for from `pointer` on.
pub fn reach_used(builder: &Builder, byte: Value, pointer: Value) -> Value {
    let into_granule = builder.and(builder.to_word(pointer), builder.word(GRANULE as u64 - 1));
    builder.add(builder.to_word(byte), into_granule)
}
