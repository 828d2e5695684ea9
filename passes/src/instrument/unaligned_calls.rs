//! Turns the sanitizer interface's unaligned loads and stores into ordinary ones.
//!
//! Compressors make these calls in their hottest loops when they see a sanitizer. As accesses they are
//! checked inline, and keep their provenance. This comes after the optimizer, which would drop a load
//! whose value goes unused, although the call asks for a check.

use crate::ir::{Builder, Call, Function, Opcode, Type};

pub fn lower(function: Function) {
    for call in function.calls().collect::<Vec<_>>() {
        let Some((name, bits)) = operation(call) else { continue };
        let (builder, operands) = (Builder::before(*call), call.argument_count());
        let has_width = |ty: Type| ty.integer_bits().is_some_and(|it| it.to_string() == bits);
        match name {
            "load" if operands == 1 && has_width(call.ty()) => {
                let value = builder.load(call.ty(), call.operand(0));
                value.as_inst().expect("a load").with_alignment(1);
                call.replace_uses_with(value);
            }
            "store"
                if operands == 2
                    && has_width(call.operand(1).ty())
                    && call.users().next().is_none() =>
            {
                builder.store(call.operand(1), call.operand(0)).with_alignment(1);
            }
            _ => continue,
        }
        call.erase();
    }
}

/// The verb and the number in the callee's name, if it is the runtime's function of a pointer.
fn operation(call: Call) -> Option<(&'static str, &'static str)> {
    let rest = call.callee_name().strip_prefix("__sanitizer_unaligned_")?;
    let is_plain = call.opcode() == Opcode::Call
        && !call.is_must_tail()
        && !call.callee()?.is_defined()
        && call.argument_count() > 0
        && call.operand(0).ty().is_flat_pointer();
    rest.split_at_checked(rest.len().checked_sub(2)?).filter(|_| is_plain)
}
