//! Bounds a loop's iterations.
//!
//! The bound is a guess, which is then verified: if an exit condition that runs in every iteration
//! leaves the loop in that one, there can be no later one.

use super::induction::{Induction, Shape};
use crate::ir::{Block, Flow, Opcode, Value};

pub struct TripCount {
    /// The block that ends in the exit condition.
    pub block: Block,
    pub comparison: Value,
    /// The outcome on which the loop ends.
    pub leaves_on: bool,
    /// How much the first operand gains on the second in each iteration.
    pub gain: i64,
}

impl TripCount {
    pub fn of(induction: &Induction, flow: &Flow) -> Option<TripCount> {
        let body = &induction.body;
        // A search may end at once, and would never repay the preheader check.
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
            induction.is_affine(operand).then(|| induction.constant_step(operand))?
        };
        let gain = step(0)?.checked_sub(step(1)?).filter(|&gain| gain != 0)?;
        Some(TripCount { block, comparison, leaves_on: !body.contains(on_true), gain })
    }

    /// Whether the loop is known to end within `iterations`, as the remainder of an unrolled one is.
    pub fn is_below(&self, iterations: u64, induction: &Induction) -> bool {
        let largest = |value: Value| value.possible_bits(self.block.function().module());
        let (moving, bound) = (self.comparison.operand(0), self.comparison.operand(1));
        let counter = match induction.shape(moving) {
            Some(Shape::Linear(linear)) if linear.terms.len() == 1 => linear.terms[0].0,
            _ => moving,
        };
        let Some(Shape::InductionVariable { start, .. }) = induction.shape(counter) else {
            return false;
        };
        let far_end = if self.gain > 0 { bound } else { start };
        far_end.ty().integer_bits().is_some()
            && largest(far_end) / self.gain.unsigned_abs() < iterations
    }
}
