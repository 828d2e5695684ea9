//! What local and global variables have in common.

use coretrace_abi::variable::Variable;

use crate::ir::{Call, Declaration, Opcode, Value};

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

pub fn described(declaration: Declaration, offset: u64, size: u64) -> Variable<String> {
    let Declaration { name, function, site } = declaration;
    Variable { offset, size, name, function, site }
}
