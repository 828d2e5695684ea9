//! Decides which pointer, if any, an access must stay in the object of.

use coretrace_abi::allocation;
use rustc_hash::FxHashSet;

use super::address::{Address, Base};
use crate::ir::{Opcode, Value};

/// Every object has at least this much redzone before it, where the shadow check sees an access.
pub const REDZONE_BEFORE: i64 = 16;

/// Bounds the work for each access.
const VALUES_SEARCHED: usize = 24;

pub fn of(address: &Address) -> Option<Value> {
    let base = &address.base;
    // List macros apply `container_of` to the list's head, and then read the link through a base
    // that lies before it, by chance perhaps at the start of another object.
    let may_be_biased =
        base.terms.is_empty() && address.may_be_field && !is_surely_a_start(base.root);
    let is_known = base.root.ty().is_pointer() && !may_be_biased && !made_from_addresses(base);
    is_known.then_some(base.root)
}

pub fn is_surely_a_start(root: Value) -> bool {
    let is_allocation =
        root.as_call().is_some_and(|call| allocation::role(call.callee_name()).is_some());
    is_allocation || root.opcode() == Opcode::Alloca || root.as_global().is_some()
}

/// Whether `root` is a choice of pointers that each lie a constant way past another.
pub fn is_surely_interior(root: Value) -> bool {
    // An interpreter has one such choice for each of its instructions.
    const CHOICES_SEARCHED: usize = 1024;
    let Some(module) = root.as_inst().map(|inst| inst.module()) else { return false };
    let (mut seen, mut pending) = (FxHashSet::from_iter([root]), vec![root]);
    while let Some(value) = pending.pop() {
        if value.opcode() == Opcode::Phi && seen.len() < CHOICES_SEARCHED {
            pending.extend(value.operands().filter(|&source| seen.insert(source)));
        } else {
            let Address { base, offset, .. } = Address::of(value, module);
            // A pointer that is stepped along may well come back to the start.
            if offset <= 0 || !base.terms.is_empty() || base.root.opcode() != Opcode::Load {
                return false;
            }
        }
    }
    true
}

fn is_variable(pointer: Value) -> bool {
    pointer.opcode() == Opcode::Alloca || pointer.as_global().is_some()
}

/// Whether an index visibly comes from an address, as in `p[q - p]`, and so may mean to leave `p`.
fn made_from_addresses(base: &Base) -> bool {
    let mut seen: Vec<Value> = base.terms.iter().map(|&(index, _)| index).collect();
    let mut next = 0;
    while let Some(&value) = seen.get(next).filter(|_| next < VALUES_SEARCHED) {
        next += 1;
        let sources: Vec<Value> = match value.opcode() {
            Opcode::PtrToInt => return true,
            Opcode::Load if is_variable(value.operand(0)) => {
                let users = value.operand(0).users().take(8 * VALUES_SEARCHED);
                users.filter(|user| user.opcode() == Opcode::Store).map(|s| s.operand(0)).collect()
            }
            // The outcome of a comparison says nothing of where its operands came from.
            Opcode::Load | Opcode::Call | Opcode::Invoke | Opcode::Compare => continue,
            _ => value.operands().take(VALUES_SEARCHED).collect(),
        };
        for source in sources {
            if source.ty().integer_bits().is_some()
                && source.as_constant().is_none()
                && !seen.contains(&source)
            {
                seen.push(source);
            }
        }
    }
    false
}
