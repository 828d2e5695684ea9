//! Gives an access its source line back after the optimizer has moved it.
//!
//! LLVM drops the line of what it hoists out of a loop, so that a debugger does not jump about. A
//! report needs that line. Other metadata survives the move, so between the optimizer's stages each
//! access is tagged with its location, and one that has since lost it takes it from the tag. That
//! happens before the function is inlined, so the tag also names the right callers.

use std::cell::RefCell;

use crate::checks::access;
use crate::ir::{Function, Inst, Location};

const TAG: &str = "coretrace.location";

thread_local! {
    /// What the tags are positions in. The verifier allows no location in metadata of our own.
    static TAGGED: RefCell<Vec<Location>> = const { RefCell::new(Vec::new()) };
}

pub fn keep(function: Function) {
    let number = function.module().int_type(64);
    TAGGED.with_borrow_mut(|tagged| {
        for inst in function.instructions().filter(|&inst| may_be_reported(inst)) {
            let before = inst.metadata_number(TAG).and_then(|n| tagged.get(n as usize).copied());
            match (before, inst.location().filter(|location| location.line() != 0)) {
                (_, Some(now)) if before != Some(now) => {
                    inst.set_metadata(TAG, &[number.constant(tagged.len() as u64)]);
                    tagged.push(now);
                }
                (Some(before), None) if before.is_in(function) => inst.set_location(before),
                _ => {}
            }
        }
    });
}

/// At `-O3`, this pass replaces a callee's load with one in each caller, at the line of the call.
pub fn would_be_lost_in(pass: &[u8]) -> bool {
    pass == b"ArgumentPromotionPass" && has_tags()
}

fn has_tags() -> bool {
    !TAGGED.with_borrow(Vec::is_empty)
}

/// Call once the optimizer is done with the checked functions.
pub fn finish(checked: &[Function]) {
    if !has_tags() {
        return;
    }
    for &function in checked {
        keep(function);
        function.instructions().for_each(|inst| inst.remove_metadata(TAG));
    }
    TAGGED.take();
}

/// Of other calls, only those that write nothing are hoisted, as `strlen` is.
fn may_be_reported(inst: Inst) -> bool {
    let is_library_call = |callee: Function| !callee.is_intrinsic() && !inst.may_write();
    inst.as_call().and_then(|call| call.callee()).is_some_and(is_library_call)
        || !access::of(inst).is_empty()
}
