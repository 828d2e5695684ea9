//! Reads an object's size from checked code. Nothing here can fault, whatever the root holds.

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT, Mark};
use coretrace_abi::symbols::INTERIOR_LIMIT;
use coretrace_abi::target::Target;

use super::assembly::{Assembly, Register};
use crate::ir::{Builder, Value};

pub fn of_interior(builder: &Builder) -> Value {
    let (mut code, limit) = (Assembly::new(true), Register::RESULT);
    writeln!(code, "movq {INTERIOR_LIMIT}@GOTPCREL(%rip), {limit}\nmovq ({limit}), {limit}");
    code.emit(builder)
}

/// From IR, code generation would turn the choice into a branch and the mask into a 64-bit constant.
pub fn of_object(target: &Target, builder: &Builder, root: Value) -> Value {
    let mut code = Assembly::new(true);
    let (root, limit, unused_bits) =
        (code.register(root), Register::RESULT, 64 - target.address_bits);
    writeln!(code, "leaq -1({root}), {limit}");
    writeln!(
        code,
        "shlq $${unused_bits}, {limit}\nshrq $${}, {limit}",
        unused_bits + GRANULE_SHIFT
    );
    writeln!(code, "cmpb $${}, {}({limit})", Mark::Header as u8, target.shadow_offset);
    writeln!(code, "leaq (, {limit}, {GRANULE}), {limit}");
    writeln!(code, "cmovbq {INTERIOR_LIMIT}@GOTPCREL(%rip), {limit}\nmovq ({limit}), {limit}");
    code.emit(builder)
}
