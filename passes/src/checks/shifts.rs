//! Tells the runtime of pointers that the program moves out of their object and keeps.
//!
//! An array with a lower bound is often kept as `data - low`. That pointer may equal the start of
//! another object, and an access through it then looks like an index that left that object. Only the
//! place where the pointer is made can tell, so the runtime is told there, and marks the real object.
//!
//! This removes no check. A shift that goes unseen costs a warning at worst; see `certainty`.

use coretrace_abi::allocation;
use coretrace_abi::shadow::{MAX_DISTANCE, MAX_SPAN};

use super::address::Address;
use super::detour::Detours;
use super::origin::is_surely_a_start;
use super::proven::variable_size;
use super::provenance::REDZONE_BEFORE;
use super::{Context, guard, shadow};
use crate::ir::{Builder, Function, Inst, Module, Opcode, Predicate, Value};

/// Bounds the work for each pointer.
const CHOICES_FOLLOWED: usize = 8;

pub struct Shift {
    root: Value,
    result: Value,
    movement: Movement,
    /// The test goes before this instruction.
    position: Inst,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Movement {
    /// A constant step back, which one shadow byte can vouch for.
    Short(u64),
    /// A longer step back, or a subtraction of a value that may itself be negative.
    Subtraction,
    /// An addition of a variable that may be negative.
    Addition,
}

pub fn find(function: Function, context: &Context) -> Vec<Shift> {
    let (module, mut shifts) = (function.module(), Vec::new());
    for inst in function.instructions() {
        if matches!(inst.opcode(), Opcode::Gep | Opcode::IntToPtr) {
            let shift = inst.next().and_then(|next| match inst.opcode() {
                Opcode::Gep => Shift::of(*inst, next, module),
                _ => Shift::of_integer(*inst, next, module),
            });
            shifts.extend(shift.filter(|shift| is_kept(shift, context)));
        } else if inst.opcode() != Opcode::Phi {
            // A global's address less a constant is a constant, with no instruction of its own.
            let constants = inst.operands().filter(|operand| {
                operand.opcode() == Opcode::Gep
                    && operand.as_inst().is_none()
                    && keeps(*inst, *operand, context)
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
fn is_kept(shift: &Shift, context: &Context) -> bool {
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
                _ if keeps(user, pointer, context) => return true,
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
fn keeps(user: Value, pointer: Value, context: &Context) -> bool {
    use Opcode::*;
    match user.opcode() {
        Store => user.operand(0) == pointer,
        Call | Invoke => user.as_call().and_then(|call| call.callee()).is_none_or(|callee| {
            !callee.is_intrinsic()
                && !context.library.has(callee)
                && allocation::role(callee.name()).is_none()
        }),
        Load | AtomicRmw | CompareExchange | Gep | Compare | PtrToInt => false,
        _ => true,
    }
}

pub fn report(function: Function, shifts: &[Shift]) {
    let mut detours = Detours::new(function);
    for shift in shifts {
        let builder = Builder::before(shift.position);
        // A pointer outside its object may be poison to LLVM, and the tests branch on it.
        let [from, to] = [shift.root, shift.result].map(|at| builder.freeze(builder.to_word(at)));
        let mut detour = detours.add(match shift.movement {
            Movement::Short(step) => {
                let limit = builder.word(MAX_DISTANCE as u64 - step);
                builder.compare(shadow_of_any(&builder, to), Predicate::Above, limit)
            }
            Movement::Subtraction => may_have_left(&builder, from, to),
            Movement::Addition => builder.compare(from, Predicate::Above, to),
        });
        if shift.movement == Movement::Addition {
            let may_have_left = may_have_left(&detour.builder, from, to);
            detour.leave_unless(may_have_left);
        }
        if !matches!(shift.movement, Movement::Short(_)) {
            // Most long steps stay inside a large object. They neither begin near its start, as a shift
            // does, nor end just after a mark.
            let near = detour.builder.sub(from, detour.builder.word(MAX_SPAN as u64));
            let begins = may_have_left(&detour.builder, from, near);
            let ends = follows_mark(&detour.builder, to);
            let is_at_mark = detour.builder.or(begins, ends);
            detour.leave_unless(is_at_mark);
        }
        guard::note_shift(&detour.builder, from, to);
    }
    detours.connect();
}

/// False if the shadow at `to` vouches for every byte up to `from`.
fn may_have_left(builder: &Builder, from: Value, to: Value) -> Value {
    let step = builder.sub(from, to);
    let end = builder.add(shadow_of_any(builder, to), step);
    let [is_long, is_past] = [step, end].map(|value| exceeds_reach(builder, value));
    builder.or(is_long, is_past)
}

fn follows_mark(builder: &Builder, address: Value) -> Value {
    exceeds_reach(builder, shadow_of_any(builder, builder.sub(address, builder.word(1))))
}

fn shadow_of_any(builder: &Builder, address: Value) -> Value {
    builder.to_word(shadow::load_granule(builder, shadow::granule_of_any(builder, address)))
}

fn exceeds_reach(builder: &Builder, value: Value) -> Value {
    builder.compare(value, Predicate::Above, builder.word(MAX_DISTANCE as u64))
}
