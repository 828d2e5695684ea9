//! What local and global variables have in common.

use coretrace_abi::variable::Variable;

use crate::checks::address::Address;
use crate::checks::{access, proven};
use crate::ir::{Call, Declaration, Inst, Module, Opcode, Value};

/// Every instruction or constant that uses an address derived from `root` by indexing alone, with
/// the address that it uses.
pub fn uses(root: Value) -> Vec<(Value, Value)> {
    let (mut found, mut pending) = (Vec::new(), vec![root]);
    while let Some(address) = pending.pop() {
        for user in address.users() {
            if user.opcode() == Opcode::Gep && user.ty().is_pointer() {
                pending.push(user);
            } else {
                found.push((user, address));
            }
        }
    }
    found
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Start,
    End,
}

/// The edge of a variable's scope that `inst` marks.
pub fn marker(inst: Value) -> Option<(Marker, Call)> {
    let call = inst.as_call()?;
    let edge = call.callee_name().strip_prefix("llvm.lifetime.")?;
    Some((if edge.starts_with("start") { Marker::Start } else { Marker::End }, call))
}

/// Whether the variable of `size` bytes at `root` is only ever accessed in place and in bounds. No
/// pointer to it then exists that could go astray, and it needs no redzones.
pub fn is_self_contained(root: Value, size: u64, module: Module) -> bool {
    let is_harmless = |inst: Inst, address: Value| {
        let in_bounds = |access: &&access::Access| {
            let parts = Address::of(address, module);
            access.pointer == address
                && parts.base.root == root
                && proven::fits(&parts, access.extent, size, module)
        };
        let mentions = inst.operands().filter(|&operand| operand == address).count();
        inst.opcode() == Opcode::Compare
            || marker(*inst).is_some()
            || access::of(inst).iter().filter(in_bounds).count() == mentions
    };
    uses(root)
        .into_iter()
        .all(|(user, address)| user.as_inst().is_some_and(|inst| is_harmless(inst, address)))
}

pub fn described(declaration: Declaration, offset: u64, size: u64) -> Variable<String> {
    let Declaration { name, function, site } = declaration;
    Variable { offset, size, name, function, site }
}
