//! Reads an object's size from checked code. Nothing here can fault, whatever the root holds.

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT, Mark};
use coretrace_abi::symbols::INTERIOR_LIMIT;
use coretrace_abi::target::Target;

use super::assembly::{Assembly, DONE, RETRY, Register, SLOW, uses_stubs};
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
    // The sign is now an address's top bit. Nearly all objects have that, and the shadow's range has not.
    writeln!(code, "shlq $${unused_bits}, {limit}");
    match uses_stubs(builder) {
        true => writeln!(code, "jns {RETRY}\n.subsection 1\n{RETRY}:"),
        false => writeln!(code, "js {DONE}"),
    }
    keep_out_of_gap(&mut code, target, unused_bits + GRANULE_SHIFT);
    if uses_stubs(builder) {
        writeln!(code, "jmp {DONE}\n.previous");
    }
    writeln!(code, "{DONE}:\nshrq $${}, {limit}", unused_bits + GRANULE_SHIFT);
    writeln!(code, "cmpb $${}, {}({limit})", Mark::Header as u8, target.shadow_offset);
    writeln!(code, "leaq (, {limit}, {GRANULE}), {limit}");
    writeln!(code, "cmovbq {INTERIOR_LIMIT}@GOTPCREL(%rip), {limit}\nmovq ({limit}), {limit}");
    code.emit(builder)
}

/// The result's register holds a granule's number, shifted left by `shift`. No other register is free.
fn keep_out_of_gap(code: &mut Assembly, target: &Target, shift: u32) {
    let (granule, substitute, bits) =
        (Register::RESULT, target.substitute_granule(), target.gap_bits());
    writeln!(code, "shrq $${shift}, {granule}\nsubq $${substitute}, {granule}");
    // Turning the bits back leaves the zero flag as it is.
    writeln!(
        code,
        "rorq $${bits}, {granule}\ntestb $$-1, {}\nrolq $${bits}, {granule}",
        granule.low_byte()
    );
    writeln!(code, "jnz {SLOW}\nxorl {0}, {0}\n{SLOW}:", granule.low_half());
    writeln!(code, "addq $${substitute}, {granule}\nshlq $${shift}, {granule}");
}
