//! The operands whose values decide something. Copying a value, or computing with it, does not.

use coretrace_abi::uninit::Purpose;

use super::scalars::Scalars;
use super::source::SCALAR_RESULT;
use crate::analysis::access::{self, Extent};
use crate::ir::{Inst, Opcode, Place, Value};

#[derive(Clone, Copy)]
pub struct Use {
    pub value: Value,
    pub purpose: Purpose,
    /// Whether only what was compared on the way to the value counts. The optimizer turns a branch
    /// between two stores into one store of such a value.
    pub needs_comparison: bool,
}

pub fn of(inst: Inst, scalars: &Scalars) -> Vec<Use> {
    let mut uses = Vec::new();
    if inst.is_unchecked() {
        return uses;
    }
    let mut add =
        |value: Value, purpose| uses.push(Use { value, purpose, needs_comparison: false });
    for access in access::of(inst) {
        add(access.pointer, Purpose::Address);
        if let Extent::Long(length) = access.extent {
            add(length, Purpose::Argument);
        }
    }
    match inst.opcode() {
        Opcode::Switch => add(inst.operand(0), Purpose::Branch),
        Opcode::IndirectBranch => add(inst.operand(0), Purpose::Address),
        Opcode::Divide => add(inst.operand(1), Purpose::Divisor),
        Opcode::Alloca => add(inst.operand(0), Purpose::Argument),
        Opcode::Return if inst.block().function().has(SCALAR_RESULT) => {
            inst.operands().for_each(|value| add(value, Purpose::Result))
        }
        Opcode::Call | Opcode::Invoke => {
            let call = inst.as_call().expect("a call");
            if !call.is_assembly() && !call.callee().is_some_and(|callee| callee.is_intrinsic()) {
                add(call.target(), Purpose::Address);
                let is_defined =
                    |&index: &u32| call.attributes(Place::Parameter(index)).has("noundef");
                for index in (0..call.argument_count()).filter(is_defined) {
                    add(call.operand(index), Purpose::Argument);
                }
            }
        }
        Opcode::Store if !scalars.contains(inst.operand(1)) => uses.push(Use {
            value: inst.operand(0),
            purpose: Purpose::Branch,
            needs_comparison: true,
        }),
        _ if inst.next().is_none() => {
            inst.as_conditional_branch().into_iter().for_each(|(it, _)| add(it, Purpose::Branch))
        }
        _ => {}
    }
    uses.retain(|it| it.value.ty().is_scalar() && !it.value.is_constant());
    uses
}
