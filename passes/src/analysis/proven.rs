//! Skips accesses that cannot leave a local or global variable.
//!
//! Sound because a variable's size is fixed by its type, and the bound on each index comes from the
//! bits that can be set in it, not from the assumption that the access is valid. Heap blocks are
//! left alone, even of known size: they may have been freed.

use super::access::Extent;
use super::address::Address;
use crate::ir::{Module, Opcode, Value};

/// Whether the access stays inside a variable. The caller must still know that variable to be in scope,
/// and free of poison.
pub fn in_bounds(address: &Address, extent: Extent, module: Module) -> bool {
    let fits = |whole| Some(furthest_end(address, extent.fixed_size()?, module)? <= whole);
    variable_size(address.base.root, module).and_then(fits) == Some(true)
}

/// How far from its root an access of `size` bytes can end, if it cannot start before the root.
pub fn furthest_end(address: &Address, size: u64, module: Module) -> Option<u64> {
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
        let ty = Some(root.as_inst()?.allocated_type()).filter(|ty| !ty.is_scalable())?;
        return module.size_of(ty).checked_mul(count);
    }
    variable_at(root)?.as_global().map(|global| module.size_of(global.content_type()))
}

/// The `alloca` or global that starts at `root`.
pub fn variable_at(root: Value) -> Option<Value> {
    let variable = match root.as_call() {
        Some(call) if call.callee_name().starts_with("llvm.threadlocal.address") => call.operand(0),
        _ => root,
    };
    (variable.opcode() == Opcode::Alloca || variable.as_global().is_some()).then_some(variable)
}
