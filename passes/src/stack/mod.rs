//! Moves the local variables that need checking into frames, between redzones.
//!
//! A frame usually comes from the side stack. It is not reused at once, which shows a use after return,
//! and `longjmp`, exceptions and fibers can leave no stale mark on the real stack. Where the runtime or
//! the build wants the locals on the real stack, the same frame is an `alloca`.

mod dynamic;
mod frame;
mod locals;
mod paint;
mod placement;
mod scope;

pub use locals::Locals;
pub use placement::Placement;

use crate::ir::{Function, Inst, Opcode, Place, Value};
use crate::variables;

pub fn move_to_frames(function: Function, locals: &Locals, placement: Placement) {
    if locals.fixed.is_empty() && locals.dynamic.is_empty() {
        return;
    }
    let exits = exits(function);
    frame::build(function, &locals.fixed, &exits, placement);
    dynamic::build(function, &locals.dynamic, &exits, placement);
}

/// The instructions before which the function is done with its locals.
fn exits(function: Function) -> Vec<Inst> {
    let leaving = function.blocks().map(|block| block.terminator());
    let leaving = leaving.filter(|last| matches!(last.opcode(), Opcode::Return | Opcode::Resume));
    let before_tail_call = |last: Inst| {
        let call = last.previous()?.as_call().filter(|call| call.is_tail())?;
        let copies_argument =
            (0..call.argument_count()).any(|n| call.attributes(Place::Parameter(n)).has("byval"));
        (call.is_must_tail() || !copies_argument).then_some(*call)
    };
    leaving.map(|last| before_tail_call(last).unwrap_or(last)).collect()
}

fn replace(alloca: Inst, address: Value) {
    // A scope marker may name nothing but an `alloca`.
    let markers =
        variables::uses(*alloca).into_iter().filter_map(|(user, _)| variables::marker(user));
    markers.for_each(|(_, call)| call.erase());
    alloca.replace_uses_with(address);
    alloca.erase();
}
