//! Computes a loop's trip count in its preheader, and verifies it with the loop's own exit condition.

use super::preheader::Preheader;
use crate::analysis::loops::induction::width;
use crate::analysis::loops::trip_count::TripCount;
use crate::ir::{Predicate, Value};

/// Past this, a 32-bit step could overflow a word.
const MOST_ITERATIONS: u64 = 1 << 30;

/// Gives the number of the last iteration, from zero. With fewer iterations than `least`, or with a
/// guess that the exit condition does not bear out, the original loop runs.
pub fn last_iteration(count: &TripCount, preheader: &mut Preheader, least: u64) -> Value {
    let operands = [0, 1].map(|side| count.comparison.operand(side));
    let sides = operands.map(|operand| preheader.expand(operand));
    let builder = &preheader.builder;
    let (behind, ahead) = if count.gain > 0 { (0, 1) } else { (1, 0) };
    let mask = u64::MAX >> (64 - width(operands[0]).expect("an affine value"));
    let gap = builder.and(builder.sub(sides[ahead].start, sides[behind].start), builder.word(mask));
    let step = count.gain.unsigned_abs();
    let ends_on_equal = count.comparison.holds_for(std::cmp::Ordering::Equal) == count.leaves_on;
    let rounding = builder.word(if ends_on_equal { step - 1 } else { step });
    let last = builder.divide(builder.add(gap, rounding), builder.word(step));
    let excess = builder.sub(last, builder.word(least - 1));
    preheader.fail_if(builder.compare(excess, Predicate::Above, builder.word(MOST_ITERATIONS)));

    let builder = &preheader.builder;
    let [left, right] =
        [0, 1].map(|side| builder.cast_word(sides[side].after(builder, last), operands[side].ty()));
    let outcome = builder.compare_like(count.comparison, left, right);
    let stays = outcome.ty().constant((!count.leaves_on).into());
    preheader.fail_if(builder.compare(outcome, Predicate::Equal, stays));
    last
}
