//! Reads an object's size from checked code. Nothing here can fault, whatever the root holds.

use coretrace_abi::shadow::{ADDRESS_BITS, GRANULE, GRANULE_SHIFT, Mark, OFFSET};
use coretrace_abi::symbols::{INTERIOR_LIMIT, ROOM};

use super::assembly::{Assembly, Register};
use super::shadow;
use crate::ir::{Builder, Predicate, Value};
use crate::runtime;

/// The room from a root whose limit is loaded, if it starts an intact heap block, or else zero.
pub fn room_of_start(builder: &Builder, root: Value, limit: Value) -> Value {
    builder.select(is_intact_start(builder, root), limit, builder.word(0))
}

pub fn room_of_any(builder: &Builder, root: Value) -> Value {
    **runtime::query(builder, ROOM, builder.module.int_type(64), &[root])
}

/// The limit of a root that starts no object.
pub fn interior_limit(builder: &Builder) -> Value {
    let (mut code, limit) = (Assembly::new(true), Register::RESULT);
    writeln!(code, "movq {INTERIOR_LIMIT}@GOTPCREL(%rip), {limit}\nmovq ({limit}), {limit}");
    code.emit(builder)
}

/// A root inside the header passes for a start, which is harmless for the limit but not here.
fn is_intact_start(builder: &Builder, root: Value) -> Value {
    let low_bits = builder.and(builder.to_word(root), builder.word(GRANULE as u64 - 1));
    let granule = shadow::granule_of_any(builder, builder.advance(root, builder.word(u64::MAX)));
    let mark = builder.to_word(shadow::load_granule(builder, granule));
    let both = builder.or(builder.shift_left(low_bits, builder.word(8)), mark);
    builder.compare(both, Predicate::Equal, builder.word(Mark::IntactHeader as u64))
}

/// In assembly, since code generation would turn the choice into a branch and the mask into a
/// 64-bit constant.
pub fn limit(builder: &Builder, root: Value) -> Value {
    let mut code = Assembly::new(true);
    let (root, limit, unused_bits) = (code.register(root), Register::RESULT, 64 - ADDRESS_BITS);
    writeln!(code, "leaq -1({root}), {limit}");
    writeln!(
        code,
        "shlq $${unused_bits}, {limit}\nshrq $${}, {limit}",
        unused_bits + GRANULE_SHIFT
    );
    writeln!(code, "cmpb $${}, {OFFSET}({limit})", Mark::Header as u8);
    writeln!(code, "leaq (, {limit}, {GRANULE}), {limit}");
    writeln!(code, "cmovbq {INTERIOR_LIMIT}@GOTPCREL(%rip), {limit}\nmovq ({limit}), {limit}");
    code.emit(builder)
}
