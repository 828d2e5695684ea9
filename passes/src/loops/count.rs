//! Bounds a loop's iterations.
//!
//! The bound is a guess, which is then verified: if an exit test that runs in every iteration leaves
//! the loop in that one, there can be no later one.

use super::forecast::Forecast;
use super::motion::{Motions, Shape, width};
use crate::ir::{Block, Flow, Opcode, Predicate, Value};

/// Past this, a 32-bit step could overflow a word.
const MOST_ITERATIONS: u64 = 1 << 30;

pub struct Count {
    /// The block that ends in the test.
    pub block: Block,
    comparison: Value,
    /// The outcome on which the loop ends.
    leaves_on: bool,
    /// How much the first operand gains on the second in each iteration.
    gain: i64,
}

impl Count {
    pub fn of(motions: &Motions, flow: &Flow) -> Option<Count> {
        let body = &motions.body;
        // A search may end at once, and would never repay the test.
        let mut usual_exits = body.exiting().filter(|&block| !body.leaves_only_to_fail(block));
        let (block, None) = (usual_exits.next()?, usual_exits.next()) else { return None };
        let (comparison, on_true) = block.terminator().as_conditional_branch()?;
        if comparison.opcode() != Opcode::Compare
            || !body.defines(comparison)
            || !flow.dominates(block, body.latch)
        {
            return None;
        }
        let step = |side| {
            let operand = comparison.operand(side);
            motions.is_steady(operand).then(|| motions.constant_step(operand))?
        };
        let gain = step(0)?.checked_sub(step(1)?).filter(|&gain| gain != 0)?;
        Some(Count { block, comparison, leaves_on: !body.contains(on_true), gain })
    }

    /// Whether the loop is known to end within `iterations`, as the remainder of an unrolled one is.
    pub fn is_below(&self, iterations: u64, motions: &Motions) -> bool {
        let largest = |value: Value| value.possible_bits(self.block.function().module());
        let (moving, bound) = (self.comparison.operand(0), self.comparison.operand(1));
        let counter = match motions.shape(moving) {
            Some(Shape::Linear(linear)) if linear.terms.len() == 1 => linear.terms[0].0,
            _ => moving,
        };
        let Some(Shape::Counter { start, .. }) = motions.shape(counter) else { return false };
        let far_end = if self.gain > 0 { bound } else { start };
        far_end.ty().integer_bits().is_some()
            && largest(far_end) / self.gain.unsigned_abs() < iterations
    }

    /// The number of the last iteration, from zero. The forecast fails with fewer than `least`.
    pub fn last_iteration(&self, forecast: &mut Forecast, least: u64) -> Value {
        let operands = [0, 1].map(|side| self.comparison.operand(side));
        let lines = operands.map(|operand| forecast.line(operand));
        let builder = &forecast.builder;
        let (behind, ahead) = if self.gain > 0 { (0, 1) } else { (1, 0) };
        let mask = u64::MAX >> (64 - width(operands[0]).expect("a steady value"));
        let gap =
            builder.and(builder.sub(lines[ahead].start, lines[behind].start), builder.word(mask));
        let step = self.gain.unsigned_abs();
        let ends_on_equal = self.comparison.holds_for_equal_operands() == self.leaves_on;
        let rounding = builder.word(if ends_on_equal { step - 1 } else { step });
        let last = builder.divide(builder.add(gap, rounding), builder.word(step));
        let excess = builder.sub(last, builder.word(least - 1));
        forecast.fail_if(builder.compare(excess, Predicate::Above, builder.word(MOST_ITERATIONS)));

        let builder = &forecast.builder;
        let [left, right] = [0, 1]
            .map(|side| builder.cast_word(lines[side].after(builder, last), operands[side].ty()));
        let outcome = builder.compare_like(self.comparison, left, right);
        let stays = outcome.ty().constant((!self.leaves_on).into());
        forecast.fail_if(builder.compare(outcome, Predicate::Equal, stays));
        last
    }
}
