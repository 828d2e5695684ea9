//! Spares the two reads of a virtual call their own bounds checks. That is sound because:
//!
//! - they follow the mark at once, and the runtime checks both whenever it is called;
//! - the mark reads the vptr's shadow byte itself;
//! - the runtime caches such a call only if its vtable is in an image, where nothing is released.
//!
//! An object found by indexing keeps its checks, for its provenance.

use std::iter::successors;

use rustc_hash::FxHashSet;

use super::{CHECKS_SLOT, CHECKS_VPTR, MARK, calls_to};
use crate::analysis::access::{self, Access, Extent};
use crate::analysis::address::Address;
use crate::ir::{Call, Function, Inst, Module, Opcode, Place, Value};

pub fn take_over_bounds_checks(module: Module, checked: &[Function]) {
    let checked: FxHashSet<&Function> = checked.iter().collect();
    let marks = calls_to(module, MARK).into_iter();
    marks.filter(|mark| checked.contains(&mark.block().function())).for_each(|m| _ = take_over(m));
}

fn take_over(mark: Call) -> Option<()> {
    let spare = |load: Inst, attribute| {
        load.mark_unchecked();
        mark.attributes(Place::Function).set_text(attribute, "");
    };
    let this = Some(mark.operand(0)).filter(|this| this.opcode() != Opcode::Gep)?;
    let mut later = successors(mark.next(), |i| i.next()).filter(|i| i.opcode() != Opcode::Gep);
    let vptr = later.next().filter(|&load| word_read_by(load) == Some(this))?;
    spare(vptr, CHECKS_VPTR);

    let load = later.next()?;
    let Address { base, offset, .. } = Address::of(word_read_by(load)?, mark.module());
    let is_slot = base.root == *vptr
        && base.terms.is_empty()
        && mark.operand(1).as_constant() == Some(offset);
    is_slot.then(|| spare(load, CHECKS_SLOT))
}

/// The address, if this is a checkable load of an aligned word.
fn word_read_by(inst: Inst) -> Option<Value> {
    match access::of(inst)[..] {
        [Access { pointer, extent: Extent::Short(8), alignment: 8.., .. }] => {
            (inst.opcode() == Opcode::Load).then_some(pointer)
        }
        _ => None,
    }
}
