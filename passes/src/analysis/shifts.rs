//! Finds the pointers that the program may move out of their object and keep.
//!
//! An array with a lower bound is often kept as `data - low`. That pointer may equal the start of
//! another object, and an access through it then looks like an index that left that object. Only the
//! place where the pointer is made can tell, so the runtime is told there, and marks the real object.
//!
//! This removes no check. A shift that goes unseen costs a warning at worst; see `certainty`.

use coretrace_abi::allocation;
use coretrace_abi::shadow::MAX_SPAN;

use super::address::Address;
use super::libc_calls::Library;
use super::origin::{REDZONE_BEFORE, is_surely_a_start};
use super::proven::variable_size;
use crate::ir::{Function, Inst, Module, Opcode, Value};

/// Bounds the work for each pointer.
const CHOICES_FOLLOWED: usize = 8;

pub struct Shift {
    pub root: Value,
    pub result: Value,
    pub movement: Movement,
    /// The inline check goes before this instruction.
    pub position: Inst,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Movement {
    /// A constant step back, which one shadow byte can vouch for.
    Short(u64),
    /// A longer step back, or a subtraction of a value that may itself be negative.
    Subtraction,
    /// An addition of a variable that may be negative.
    Addition,
}

pub fn find(function: Function, library: &Library) -> Vec<Shift> {
    let (module, mut shifts) = (function.module(), Vec::new());
    for inst in function.instructions() {
        if matches!(inst.opcode(), Opcode::Gep | Opcode::IntToPtr) {
            let shift = inst.next().and_then(|next| match inst.opcode() {
                Opcode::Gep => Shift::of(*inst, next, module),
                _ => Shift::of_integer(*inst, next, module),
            });
            shifts.extend(shift.filter(|shift| is_kept(shift, library)));
        } else if inst.opcode() != Opcode::Phi {
            // A global's address less a constant is a constant, with no instruction of its own.
            let constants = inst.operands().filter(|operand| {
                operand.opcode() == Opcode::Gep
                    && operand.as_inst().is_none()
                    && keeps(*inst, *operand, library)
            });
            shifts.extend(constants.filter_map(|constant| Shift::of(constant, inst, module)));
        }
    }
    shifts
}

impl Shift {
    fn of(result: Value, position: Inst, module: Module) -> Option<Shift> {
        let Address { base, offset, .. } = Address::of(result, module);
        if !result.ty().is_flat_pointer() || base.root.is_constant_data() {
            return None;
        }
        let movement = if base.terms.iter().any(|&(index, scale)| scale < 0 || is_negation(index)) {
            Movement::Subtraction
        } else if base.terms.iter().any(|&(index, _)| may_be_negative(index, module)) {
            Movement::Addition
        } else if base.terms.is_empty() && may_pass_end(base.root, offset, module) {
            Movement::Subtraction
        } else if offset >= -REDZONE_BEFORE {
            // So short a step cannot get past the redzone, to where another object could start.
            return None;
        } else if !base.terms.is_empty() {
            Movement::Addition
        } else if offset >= -(MAX_SPAN as i64) {
            Movement::Short(offset.unsigned_abs())
        } else {
            Movement::Subtraction
        };
        Some(Shift { root: base.root, result, movement, position })
    }

    /// A pointer that is made as `(uintptr_t)root - step`, or by adding a step that may be negative.
    fn of_integer(result: Value, position: Inst, module: Module) -> Option<Shift> {
        let is_address = |value: Value| {
            value.opcode() == Opcode::PtrToInt && value.operand(0).ty().is_flat_pointer()
        };
        let sum = result.operand(0);
        let (address, step) = match sum.opcode() {
            Opcode::Add if is_address(sum.operand(1)) => (sum.operand(1), sum.operand(0)),
            Opcode::Add | Opcode::Sub => (sum.operand(0), sum.operand(1)),
            _ => return None,
        };
        let is_short =
            step.as_constant().is_some_and(|step| step.unsigned_abs() <= REDZONE_BEFORE as u64);
        if !result.ty().is_flat_pointer() || !is_address(address) || is_address(step) || is_short {
            return None;
        }
        let movement = match sum.opcode() {
            Opcode::Sub => Movement::Subtraction,
            _ if may_be_negative(step, module) => Movement::Addition,
            _ => return None,
        };
        Some(Shift { root: address.operand(0), result, movement, position })
    }
}

fn may_be_negative(index: Value, module: Module) -> bool {
    let bits = index.ty().integer_bits().filter(|&bits| bits <= 64);
    bits.is_some_and(|bits| index.possible_bits(module) >> (bits - 1) & 1 != 0)
}

/// Whether a constant step from an object's start, as for a negative lower bound, may end past it.
fn may_pass_end(root: Value, offset: i64, module: Module) -> bool {
    // An allocation's first argument is its size, or something smaller.
    let requested = || {
        root.as_call()
            .filter(|call| call.argument_count() > 0)?
            .operand(0)
            .as_constant()?
            .try_into()
            .ok()
    };
    let size: u64 = variable_size(root, module).or_else(requested).unwrap_or(0);
    is_surely_a_start(root)
        && offset > REDZONE_BEFORE
        && (offset - REDZONE_BEFORE).unsigned_abs() > size
}

fn is_negation(index: Value) -> bool {
    match index.opcode() {
        Opcode::SignExtend => is_negation(index.operand(0)),
        Opcode::Sub => index.operand(0).is_null(),
        _ => false,
    }
}

/// Whether the result may become the root of an address, in this function or another.
fn is_kept(shift: &Shift, library: &Library) -> bool {
    let mut pointers = vec![shift.result];
    for next in 0..CHOICES_FOLLOWED {
        let Some(&pointer) = pointers.get(next) else { return false };
        for user in pointer.users() {
            match user.opcode() {
                // A pointer that a loop steps along is not kept by coming round again.
                Opcode::Phi | Opcode::Select if user == shift.root || pointers.contains(&user) => {}
                Opcode::Phi | Opcode::Select => pointers.push(user),
                // An address that is made from the result itself still has the shift's own root.
                Opcode::Gep if next > 0 && is_indexed(user) => return true,
                _ if keeps(user, pointer, library) => return true,
                _ => {}
            }
        }
    }
    true
}

fn is_indexed(gep: Value) -> bool {
    gep.operands().skip(1).any(|index| index.as_constant().is_none())
}

/// Whether `user` hands `pointer` on to code that may index it with checks.
fn keeps(user: Value, pointer: Value, library: &Library) -> bool {
    use Opcode::*;
    match user.opcode() {
        Store => user.operand(0) == pointer,
        Call | Invoke => user.as_call().and_then(|call| call.callee()).is_none_or(|callee| {
            !callee.is_intrinsic()
                && !library.consumes_pointers(callee)
                && allocation::role(callee.name()).is_none()
        }),
        Load | AtomicRmw | CompareExchange | Gep | Compare | PtrToInt => false,
        _ => true,
    }
}
