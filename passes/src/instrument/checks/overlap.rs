//! The inline check that a `memcpy`'s source and destination are apart.

use coretrace_abi::symbols::OVERLAP;

use super::Context;
use crate::analysis::address::Address;
use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::ir::{Builder, Call, Inst, Opcode, Predicate, Value};

/// The copy that `inst` makes, unless its two sides are known to be different objects.
pub fn possible_in(inst: Inst, context: &Context) -> Option<Call> {
    let call = inst.as_call()?;
    let is_copy =
        call.callee_name().starts_with("llvm.memcpy.") || context.library.needs_disjoint(call);
    if !is_copy || inst.is_unchecked() {
        return None;
    }
    let pointers = [call.operand(0), call.operand(1)];
    let [to, from] = pointers.map(|pointer| Address::of(pointer, inst.module()).base.root);
    let is_variable = |root: Value| root.opcode() == Opcode::Alloca || root.as_global().is_some();
    let is_private = |root: Value| context.locals.is_private(root);
    let are_apart = from.as_global().is_some_and(|global| global.is_constant())
        || to != from
            && (is_variable(to) && is_variable(from) || is_private(to) || is_private(from));
    (!are_apart && pointers.iter().all(|pointer| pointer.ty().is_flat_pointer())).then_some(call)
}

pub fn check(copy: Call, cold_blocks: &mut ColdBlocks) {
    let builder = Builder::before(*copy);
    let [to, from, size] = [0, 1, 2].map(|index| builder.to_word(copy.operand(index)));
    // Frozen, so that the condition is an instruction even between constants.
    let ahead = builder.freeze(builder.sub(to, from));
    // `|ahead| < size`, in one comparison that is a little too eager.
    let is_near =
        builder.compare(builder.add(size, size), Predicate::Above, builder.add(ahead, size));
    let cold = cold_blocks.add(is_near);
    runtime::call(&cold.builder, OVERLAP, builder.module.void_type(), &[to, from, size]);
}
