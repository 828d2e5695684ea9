//! Moves the local variables that need checking into frames, between redzones.
//!
//! A frame usually comes from the fake stack. It is not reused at once, which shows a use after return,
//! and `longjmp`, exceptions and fibers can leave no stale mark on the real stack. Where the runtime or
//! the build wants the locals on the real stack, the same frame is an `alloca`.

mod dynamic;
mod frame;
mod paint;
mod placement;
mod request;

pub use placement::Placement;

use crate::analysis::locals::Locals;
use crate::analysis::scope::Scopes;
use crate::analysis::stack_safety::StackSafety;
use crate::analysis::variables;
use crate::backend::Backend;
use crate::ir::{Builder, Function, Inst, Opcode, Place, Value};

/// Chooses the locals that will move. Call it before the function's accesses are checked.
pub fn choose(
    function: Function,
    safety: &StackSafety,
    checks_scopes: bool,
    needs_name: &dyn Fn(Inst) -> bool,
) -> Locals {
    // A coroutine that is not yet split may resume on another stack, with its locals moved.
    if function.has("presplitcoroutine") {
        return Locals::default();
    }
    copy_escaping_arguments(function, safety);
    let scopes = if checks_scopes { Scopes::of(function) } else { Scopes::default() };
    let locals = Locals::of(function, safety, &scopes, needs_name);
    // No other pointer leads to a private local, so the end of its scope kills no available check.
    for marker in &locals.private_markers {
        marker.mark_unchecked();
    }
    locals
}

/// A struct passed by value lies in the caller's frame, where it can have no redzones.
fn copy_escaping_arguments(function: Function, safety: &StackSafety) {
    let module = function.module();
    for index in 0..function.parameter_count() {
        let attributes = function.attributes(Place::Parameter(index));
        let (argument, Some(ty)) = (function.parameter(index), attributes.ty("byval")) else {
            continue;
        };
        let size = module.size_of(ty);
        if !safety.is_self_contained(argument, size) {
            // `tail` promised that a call uses no `alloca`, and did not count the argument as one.
            function.calls().for_each(|call| call.keep_caller_frame());
            let builder = Builder::at_start(function);
            let copy = builder.alloca(builder.word(size), attributes.number("align").unwrap_or(8));
            argument.replace_uses_with(*copy);
            builder.copy(*copy, argument, size);
        }
    }
}

pub fn move_to_frames(
    function: Function,
    locals: &Locals,
    placement: Placement,
    backend: &dyn Backend,
) {
    if locals.fixed.is_empty() && locals.dynamic.is_empty() {
        return;
    }
    let exits = exits(function);
    frame::build(function, &locals.fixed, &exits, placement, backend);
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

/// A scope marker may name nothing but an `alloca`.
fn erase_markers(alloca: Inst) {
    let markers =
        variables::uses(*alloca).into_iter().filter_map(|(user, _)| variables::marker(user));
    markers.for_each(|(_, call)| call.erase());
}

fn replace(alloca: Inst, address: Value) {
    alloca.replace_uses_with(address);
    alloca.erase();
}
