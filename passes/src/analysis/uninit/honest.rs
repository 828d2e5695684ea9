//! Finds the values that the program computes and lets out, any of which could equal the pattern.
//!
//! A copy needs no test: if it is honest, so was its original, and that was seen.

use coretrace_abi::uninit::{PATTERN, WORD};
use rustc_hash::FxHashSet;

use super::scalars::Scalars;
use super::source::is_struct_part;
use crate::ir::{Module, Opcode, Value};

/// Bounds the search among the phis and scalars that one value passes through, and in one update.
const MOST_STEPS: usize = 64;

pub struct Computed {
    pub value: Value,
    /// The value of which it only changes some bits, as an assignment to a bit-field does.
    pub old: Option<Value>,
    /// Where in it the words start that could equal the pattern.
    pub offsets: Vec<u8>,
}

pub struct Search<'a> {
    scalars: &'a Scalars,
    module: Module,
    seen: FxHashSet<Value>,
    pub found: Vec<Computed>,
}

impl<'a> Search<'a> {
    pub fn new(scalars: &'a Scalars, module: Module) -> Self {
        Search { scalars, module, seen: FxHashSet::default(), found: Vec::new() }
    }

    /// Adds what can make up a value that is stored, or passed as a part of a struct.
    pub fn add(&mut self, value: Value) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if self.module.store_size_of(value.ty()) < 4
                || !value.is_constant() && !self.seen.insert(value)
            {
                continue;
            }
            // A phi of computed values is best tested itself, since they may be made far more often.
            match self
                .parts(value)
                .filter(|_| value.opcode() != Opcode::Phi || self.may_be_copy(value))
            {
                Some(parts) => pending.extend(parts),
                None => {
                    let old = old_value(value);
                    let offsets = self.words_to_watch(value, old.is_some());
                    if !offsets.is_empty() {
                        pending.extend(old);
                        self.found.push(Computed { value, old, offsets });
                    }
                }
            }
        }
    }

    /// The values whose words this one merely holds, unless it is computed.
    fn parts(&self, value: Value) -> Option<Vec<Value>> {
        use Opcode::*;
        let first = || Some(vec![value.operand(0)]);
        let by = |wanted: &[u64]| {
            value.operand(1).as_constant().is_some_and(|it| wanted.contains(&(it as u64)))
        };
        match value.opcode() {
            _ if value.is_constant() => None,
            _ if is_struct_part(value) => Some(Vec::new()),
            // A counter can reach the pattern by atomic steps, whose results nothing tests.
            Load if value.as_inst().is_some_and(|it| it.is_atomic()) => None,
            Load => {
                let stores =
                    self.scalars.read_by(value).map(|scalar| self.scalars.stores_to(scalar));
                Some(stores.unwrap_or_default().iter().map(|store| store.operand(0)).collect())
            }
            Phi | Freeze => Some(value.operands().collect()),
            Select => Some(value.operands().skip(1).collect()),
            _ if !self.has_words(value) => {
                (value.opcode() == Rearrange).then(|| value.operands().collect())
            }
            Rearrange | BitCast
                if value.operands().all(|it| it.is_constant() || self.has_words(it)) =>
            {
                Some(value.operands().collect())
            }
            // Some processors pass a struct's `double` or pointer as an integer.
            BitCast | PtrToInt if matches!(value.operand(0).opcode(), Load | Phi | Select) => {
                first()
            }
            ZeroExtend if value.operand(0).ty().integer_bits() == Some(32) => first(),
            Shl if by(&[32]) => first(),
            And if value.ty().integer_bits() == Some(64)
                && by(&[u32::MAX.into(), u64::MAX << 32]) =>
            {
                first()
            }
            Or if self.joins_words(value) => Some(value.operands().collect()),
            Truncate | ExtractValue if self.is_copy(value.operand(0)) => Some(Vec::new()),
            ShiftRight if by(&[32]) && self.is_copy(value.operand(0)) => Some(Vec::new()),
            _ => None,
        }
    }

    fn is_copy(&self, value: Value) -> bool {
        self.parts(value).is_some_and(|parts| parts.is_empty())
    }

    /// Whether it can be a copy, whole or with some bits changed.
    fn may_be_copy(&self, value: Value) -> bool {
        let (mut pending, mut seen) = (vec![value], FxHashSet::from_iter([value]));
        while let Some(value) = pending.pop() {
            match self.parts(value) {
                None if old_value(value).is_some() => return true,
                Some(parts) if parts.is_empty() || seen.len() > MOST_STEPS => return true,
                parts => pending.extend(parts.into_iter().flatten().filter(|&it| seen.insert(it))),
            }
        }
        false
    }

    fn joins_words(&self, value: Value) -> bool {
        let words = |index| {
            let bits = value.operand(index).possible_bits(self.module);
            u8::from(bits as u32 != 0) | u8::from(bits >> 32 != 0) << 1
        };
        value.ty().integer_bits() == Some(64) && words(0) & words(1) == 0
    }

    /// Whether it is made of numbers that a program may count through. No one does that with 64 bits of
    /// a pointer or a `double`.
    fn has_words(&self, value: Value) -> bool {
        let ty = value.ty();
        let lane = if ty.lane_count().is_some() { ty.element() } else { ty };
        matches!(lane.integer_bits(), Some(32 | 64))
            || lane.is_float() && self.module.size_of(lane) == 4
    }

    fn words_to_watch(&self, value: Value, is_update: bool) -> Vec<u8> {
        // Either half of a word of bit-fields may be all that is left of the pattern.
        let has_halves =
            value.ty().integer_bits() == Some(64) && (is_update || value.is_constant());
        let offsets = [0, WORD as u8].into_iter().take(1 + usize::from(has_halves));
        offsets.filter(|&offset| self.may_equal_pattern(value, offset)).collect()
    }

    fn may_equal_pattern(&self, value: Value, offset: u8) -> bool {
        let is_integer = |ty: crate::ir::Type| ty.integer_bits().is_some();
        let (ty, word) = (value.ty(), |bits: u64| (bits >> (8 * offset)) as u32);
        match value.as_constant() {
            Some(number) => word(number as u64) == PATTERN,
            None if value.is_constant() || !self.has_words(value) => false,
            None if is_integer(ty) => {
                let set = (value.opcode() == Opcode::Or).then(|| value.operand(1).as_constant());
                word(value.possible_bits(self.module)) & PATTERN == PATTERN
                    && word(set.flatten().unwrap_or(0) as u64) & !PATTERN == 0
            }
            None if ty.lane_count().is_some() && is_integer(ty.element()) => true,
            // Testing these would slow numerical loops, for a number near -5.7e18.
            None => {
                !value.is_arithmetic()
                    && value.opcode() != Opcode::Convert
                    && !value
                        .as_call()
                        .and_then(|call| call.callee())
                        .is_some_and(|it| it.is_intrinsic())
            }
        }
    }
}

/// The value that a chain of masks and insertions starts from, if that can have been unwritten.
fn old_value(value: Value) -> Option<Value> {
    let is_update =
        |it: &Value| matches!(it.opcode(), Opcode::And | Opcode::Or) && it.ty().is_scalar();
    let (mut pending, mut steps) = (Vec::from_iter(Some(value).filter(is_update)), 0..MOST_STEPS);
    while let Some((value, _)) = pending.pop().zip(steps.next()) {
        if matches!(value.opcode(), Opcode::Load | Opcode::Phi | Opcode::Select | Opcode::Freeze) {
            return Some(value);
        } else if is_update(&value) {
            pending.extend([1, 0].map(|index| value.operand(index)));
        }
    }
    None
}
