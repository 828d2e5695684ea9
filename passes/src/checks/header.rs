//! Reads an object's size from checked code. Nothing here can fault, whatever the root holds.

use coretrace_abi::shadow::{ADDRESS_BITS, GRANULE, GRANULE_SHIFT, Mark, OFFSET};
use coretrace_abi::symbols::{ADDRESSABLE_EXTENT, INTERIOR_LIMIT};

use super::assembly::{Assembly, Register};
use crate::ir::{Builder, Value};
use crate::runtime;

pub fn room(builder: &Builder, root: Value) -> Value {
    **runtime::query(builder, ADDRESSABLE_EXTENT, builder.module.int_type(64), &[root])
}

/// The limit of a root that starts no object.
pub fn interior_limit(builder: &Builder) -> Value {
    let (mut code, limit) = (Assembly::new(true), Register::RESULT);
    writeln!(code, "movq {INTERIOR_LIMIT}@GOTPCREL(%rip), {limit}\nmovq ({limit}), {limit}");
    code.emit(builder)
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
