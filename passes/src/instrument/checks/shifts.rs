//! Tells the runtime of the shifts that `analysis::shifts` found, unless the shadow shows inline that
//! the pointer is still inside its object.

use coretrace_abi::shadow::{MAX_DISTANCE, MAX_SPAN};
use coretrace_abi::symbols::NOTE_SHIFT;

use crate::analysis::shifts::{Movement, Shift};
use crate::backend::Backend;
use crate::backend::cold::ColdBlocks;
use crate::backend::shadow::Shadow;
use crate::ir::{Builder, Function, Predicate, Value};

pub fn report(function: Function, shifts: &[Shift], backend: &dyn Backend) {
    let (shadow, mut cold_blocks) = (backend.shadow(), ColdBlocks::new(function));
    for shift in shifts {
        let builder = Builder::before(shift.position);
        // A pointer outside its object may be poison to LLVM, and the conditions branch on it.
        let [from, to] = [shift.root, shift.result].map(|at| builder.freeze(builder.to_word(at)));
        let mut cold = cold_blocks.add(match shift.movement {
            Movement::Short(step) => {
                let limit = builder.word(MAX_DISTANCE as u64 - step);
                builder.compare(shadow_word(&builder, shadow, to), Predicate::Above, limit)
            }
            Movement::Subtraction => may_have_left(&builder, shadow, from, to),
            Movement::Addition => builder.compare(from, Predicate::Above, to),
        });
        if shift.movement == Movement::Addition {
            cold.continue_if(may_have_left(&cold.builder, shadow, from, to));
        }
        if !matches!(shift.movement, Movement::Short(_)) {
            // Most long steps stay inside a large object. They neither begin near its start, as a shift
            // does, nor end just after a mark.
            let near = cold.builder.sub(from, cold.builder.word(MAX_SPAN as u64));
            let begins = may_have_left(&cold.builder, shadow, from, near);
            let ends = follows_mark(&cold.builder, shadow, to);
            cold.continue_if(cold.builder.or(begins, ends));
        }
        backend.call_rarely(&cold.builder, NOTE_SHIFT, &[from, to]);
    }
    cold_blocks.connect();
}

/// Gives a condition that is false if the shadow at `to` vouches for every byte up to `from`.
fn may_have_left(builder: &Builder, shadow: Shadow, from: Value, to: Value) -> Value {
    let step = builder.sub(from, to);
    let end = builder.add(shadow_word(builder, shadow, to), step);
    let [is_long, is_past] = [step, end].map(|value| exceeds_max_distance(builder, value));
    builder.or(is_long, is_past)
}

fn follows_mark(builder: &Builder, shadow: Shadow, address: Value) -> Value {
    let byte = shadow_word(builder, shadow, builder.sub(address, builder.word(1)));
    exceeds_max_distance(builder, byte)
}

fn shadow_word(builder: &Builder, shadow: Shadow, address: Value) -> Value {
    builder.to_word(shadow.load_any(builder, address))
}

fn exceeds_max_distance(builder: &Builder, value: Value) -> Value {
    builder.compare(value, Predicate::Above, builder.word(MAX_DISTANCE as u64))
}
