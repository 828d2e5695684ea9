//! Takes a pointer apart into `root + Σ index × scale + offset`, in wrapping 64-bit arithmetic.

use crate::ir::{Builder, Module, Opcode, Value};

/// Bounds the work for each access; unrolled loops make longer chains than hand-written code.
const MAX_STEPS: usize = 32;

/// All of an address but its constant offset.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Base {
    pub root: Value,
    pub terms: Vec<(Value, i64)>,
}

#[derive(Clone)]
pub struct Address {
    pub base: Base,
    pub offset: i64,
    /// Whether a step selects a struct's field. The optimizer turns those into steps over bytes.
    pub may_be_field: bool,
}

impl Address {
    pub fn of(pointer: Value, module: Module) -> Address {
        let mut address = Address {
            base: Base { root: pointer, terms: Vec::new() },
            offset: 0,
            may_be_field: false,
        };
        for _ in 0..MAX_STEPS {
            let gep = address.base.root;
            if gep.opcode() != Opcode::Gep || !gep.ty().is_pointer() {
                break;
            }
            address.add_indices(gep, module);
            address.base.root = gep.operand(0);
        }
        address
    }

    fn add_indices(&mut self, gep: Value, module: Module) {
        let mut ty = gep.gep_source_type();
        let is_optimized =
            || !gep.as_inst().is_some_and(|inst| inst.block().function().has("optnone"));
        self.may_be_field |= ty.integer_bits() == Some(8) && is_optimized();
        for (position, index) in gep.operands().skip(1).enumerate() {
            if position > 0 && ty.is_struct() {
                let field = index.as_constant().expect("a constant field number") as u32;
                self.offset = self.offset.wrapping_add(module.field_offset(ty, field) as i64);
                ty = ty.field(field);
                self.may_be_field = true;
            } else {
                ty = if position > 0 { ty.element() } else { ty };
                self.add_term(index, module.size_of(ty) as i64, module);
            }
        }
    }

    fn add_term(&mut self, mut index: Value, mut scale: i64, module: Module) {
        if let Some(constant) = index.as_constant() {
            self.offset = self.offset.wrapping_add(constant.wrapping_mul(scale));
            return;
        }
        // Narrower arithmetic wraps at its own width, so it stays whole.
        let steps = if index.ty().integer_bits() == Some(64) { MAX_STEPS } else { 0 };
        for _ in 0..steps {
            let opcode = index.opcode();
            if !matches!(opcode, Opcode::Add | Opcode::Or | Opcode::Mul | Opcode::Shl) {
                break;
            }
            let Some(constant) = index.operand(1).as_constant() else { break };
            match opcode {
                Opcode::Or if index.operand(0).possible_bits(module) & constant as u64 != 0 => {
                    break;
                }
                Opcode::Mul => scale = scale.wrapping_mul(constant),
                Opcode::Shl => scale = scale.wrapping_shl(constant as u32),
                _ => self.offset = self.offset.wrapping_add(constant.wrapping_mul(scale)),
            }
            index = index.operand(0);
        }
        self.base.terms.push((index, scale));
    }
}

impl Base {
    pub fn inputs(&self) -> impl Iterator<Item = Value> {
        self.terms.iter().map(|&(index, _)| index).chain([self.root])
    }

    /// Computes the address anew, for a place where the program has not computed it yet.
    pub fn build(&self, builder: &Builder, offset: i64) -> Value {
        let indexed = self.scaled(builder).fold(self.root, |at, bytes| builder.advance(at, bytes));
        builder.advance(indexed, builder.word(offset as u64))
    }

    /// Computes the distance from the root to the address.
    pub fn build_offset(&self, builder: &Builder, offset: i64) -> Value {
        let constant = (offset != 0 || self.terms.is_empty()).then(|| builder.word(offset as u64));
        self.scaled(builder).chain(constant).reduce(|a, b| builder.add(a, b)).expect("one at least")
    }

    fn scaled(&self, builder: &Builder) -> impl Iterator<Item = Value> {
        self.terms.iter().map(|&(index, scale)| match builder.to_signed_word(index) {
            index if scale == 1 => index,
            index => builder.mul(index, builder.word(scale as u64)),
        })
    }
}
