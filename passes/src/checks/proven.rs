//! Skips accesses that cannot leave a local or global variable.
//!
//! Sound because a variable's size is fixed by its type, and the bound on each index comes from the
//! bits that can be set in it, not from the assumption that the access is valid. Heap blocks are
//! left alone, even of known size: they may have been freed.

use super::address::Address;
use crate::ir::{Module, Opcode, Value};

pub fn in_bounds(address: &Address, size: u64, module: Module) -> bool {
    variable_size(address.base.root, module)
        .is_some_and(|whole| furthest_end(address, size, module).is_some_and(|end| end <= whole))
}

fn furthest_end(address: &Address, size: u64, module: Module) -> Option<u64> {
    let end = u64::try_from(address.offset).ok()?.checked_add(size)?;
    address.base.terms.iter().try_fold(end, |end, &(index, scale)| {
        let largest =
            (index.ty().integer_bits() == Some(64)).then(|| index.possible_bits(module))?;
        end.checked_add(largest.checked_mul(u64::try_from(scale).ok()?)?)
    })
}

/// The size of the variable that starts at `root`, if it is one.
pub fn variable_size(root: Value, module: Module) -> Option<u64> {
    if root.opcode() == Opcode::Alloca {
        let count = u64::try_from(root.operand(0).as_constant()?).ok()?;
        return module.size_of(root.as_inst()?.allocated_type()).checked_mul(count);
    }
    let global = match root.as_call() {
        Some(call) if call.callee_name().starts_with("llvm.threadlocal.address") => call.operand(0),
        _ => root,
    };
    global.global_variable_type().map(|ty| module.size_of(ty))
}
