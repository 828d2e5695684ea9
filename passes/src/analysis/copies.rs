//! Sees that two loads of a pointer variable give the same value, since unoptimized code loads it
//! anew for each use.
//!
//! Sound because the variable is private: it changes only by a store in sight, or in a callee that is
//! lent it, and either makes us forget.

use rustc_hash::FxHashMap;

use super::access;
use super::address::Address;
use super::locals::Locals;
use crate::ir::{Inst, Opcode, Value};

/// The loads of one block. Across blocks, keeping the first load alive would cost a spill.
#[derive(Default)]
pub struct Copies {
    /// For each variable, the first load since it may have changed.
    current: FxHashMap<Value, Value>,
    first_of: FxHashMap<Value, Value>,
}

impl Copies {
    pub fn original(&self, value: Value) -> Value {
        self.first_of.get(&value).copied().unwrap_or(value)
    }

    pub fn follow(&mut self, inst: Inst, locals: &Locals) {
        if inst.opcode() == Opcode::Load && access::effect(inst) == access::Effect::None {
            if inst.ty().is_flat_pointer() && locals.is_private(inst.operand(0)) {
                let first = *self.current.entry(inst.operand(0)).or_insert(*inst);
                self.first_of.insert(*inst, first);
            }
        } else if inst.opcode() == Opcode::Store {
            self.current.remove(&Address::of(inst.operand(1), inst.module()).base.root);
        } else if inst.may_write() {
            self.current = FxHashMap::default();
        }
    }
}
