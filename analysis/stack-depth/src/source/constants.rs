//! Evaluates a size in unoptimized IR, where even `size_t n = 64` goes through memory.

use crate::bitcode::{Function, Module, Opcode, Value};

/// This is enough for any size that people write, and it ends the evaluation of `n = n + 1`.
const MAX_DEPTH: u32 = 8;

/// Returns `None` unless `value` is a constant that is not negative.
pub fn evaluate(module: &Module, function: &Function, value: Value) -> Option<u64> {
    Evaluator { module, function }.evaluate(value, MAX_DEPTH)
}

struct Evaluator<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Evaluator<'_> {
    fn evaluate(&self, value: Value, depth: u32) -> Option<u64> {
        let instruction = match value {
            Value::Integer(constant) => return constant.try_into().ok(),
            Value::Result(index) => &self.function.instructions[index],
            _ => return None,
        };
        let evaluate = |operand| self.evaluate(operand, depth.checked_sub(1)?);
        match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Extend, &[narrow]) => evaluate(narrow),
            (Opcode::Add, &[left, right]) => evaluate(left)?.checked_add(evaluate(right)?),
            (Opcode::Multiply, &[left, right]) => evaluate(left)?.checked_mul(evaluate(right)?),
            (Opcode::Load, &[address]) => evaluate(self.only_value(address)?),
            _ => None,
        }
    }

    /// Returns what a local variable holds, if it is stored to once and its address never escapes.
    fn only_value(&self, address: Value) -> Option<Value> {
        let instructions = &self.function.instructions;
        if !matches!(address, Value::Result(it) if instructions[it].opcode == Opcode::Variable) {
            return None;
        }
        let mut stored = None;
        for user in instructions.iter().filter(|it| it.operands.contains(&address)) {
            let is_lifetime_marker =
                self.module.callee(user).is_some_and(|it| it.starts_with("llvm.lifetime."));
            match (user.opcode, &user.operands[..]) {
                (Opcode::Load, _) => {}
                (Opcode::Store, &[_, value]) if value != address && stored.is_none() => {
                    stored = Some(value);
                }
                _ if is_lifetime_marker => {}
                _ => return None,
            }
        }
        stored
    }
}
