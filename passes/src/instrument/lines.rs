//! Gives an access its source line back after the optimizer has moved it.
//!
//! LLVM drops the line of what it hoists out of a loop, so that a debugger does not jump about. A
//! report needs that line. Other metadata survives the move, so between the optimizer's stages each
//! access is tagged with its location, and one that has since lost it takes it from the tag. That
//! happens before the function is inlined, which would give it the line of the call.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::analysis::access;
use crate::ir::{Function, Inst, Location, Opcode, Value};

const TAG: &str = "coretrace.location";

thread_local! {
    /// Present while a module with checked functions is being optimized.
    static TAGS: RefCell<Option<Tags>> = const { RefCell::new(None) };
}

/// A tag is a position in this list, since the verifier allows no location in metadata of our own.
#[derive(Default)]
struct Tags(Vec<Location>);

pub fn keep(function: Function) {
    TAGS.with_borrow_mut(|tags| {
        let tags = tags.get_or_insert_default();
        tags.restore(function);
        // Nothing is hoisted within one block.
        if function.blocks().nth(1).is_some() {
            tags.write(function);
        }
    });
}

/// At `-O3`, this pass replaces a callee's load with one in each caller, at the line of the call.
pub fn would_be_lost_in(pass: &[u8]) -> bool {
    pass == b"ArgumentPromotionPass" && TAGS.with_borrow(Option::is_some)
}

/// Restores the last lines and removes the tags. Call this once the optimizer is done.
pub fn finish(checked: &[Function]) {
    let Some(tags) = TAGS.take() else { return };
    for &function in checked {
        tags.restore(function);
        function.instructions().for_each(|inst| inst.remove_metadata(TAG));
    }
}

impl Tags {
    fn write(&mut self, function: Function) {
        for inst in function.instructions() {
            let Some(location) = inst.line_location() else { continue };
            if may_be_reported(inst) && self.read(inst) != Some(location) {
                let tag = [function.module().int_type(64).constant(self.0.len() as u64)];
                self.0.push(location);
                // Copies of an access that are merged again lose their tags, but keep their address.
                for holder in [inst].into_iter().chain(address_of(inst)) {
                    holder.set_metadata(TAG, &tag);
                }
            }
        }
    }

    fn read(&self, inst: Inst) -> Option<Location> {
        self.0.get(inst.metadata_number(TAG)? as usize).copied()
    }

    fn restore(&self, function: Function) {
        let tag_of = |inst| self.read(inst).filter(|location| location.is_in(function));
        // A value that a loop keeps in a register gets a new load before the loop, with neither line
        // nor tag. The new store after the loop has the line.
        let mut new_loads: FxHashMap<Value, Inst> = FxHashMap::default();
        for inst in function.instructions() {
            if inst.line_location().is_none() && may_be_reported(inst) {
                let own = tag_of(inst);
                if inst.opcode() == Opcode::Load && inst.location().or(own).is_none() {
                    new_loads.insert(inst.operand(0), inst);
                }
                if let Some(location) = own.or_else(|| tag_of(address_of(inst)?)) {
                    inst.set_location(location);
                }
            }
            if inst.opcode() == Opcode::Store
                && let Some(load) = new_loads.remove(&inst.operand(1))
                && let Some(location) = inst.line_location()
            {
                load.set_location(location);
            }
        }
    }
}

fn address_of(inst: Inst) -> Option<Inst> {
    let pointer = match inst.opcode() {
        Opcode::Load => inst.operand(0),
        Opcode::Store => inst.operand(1),
        _ => return None,
    };
    pointer.as_inst().filter(|address| address.opcode() == Opcode::Gep)
}

/// Of other calls, only those that write nothing are hoisted, as `strlen` is.
fn may_be_reported(inst: Inst) -> bool {
    let is_library_call = |callee: Function| !callee.is_intrinsic() && !inst.may_write();
    matches!(inst.opcode(), Opcode::Load | Opcode::Store)
        || inst.as_call().is_some_and(|call| {
            call.callee().is_some_and(is_library_call) || !access::of(inst).is_empty()
        })
}
