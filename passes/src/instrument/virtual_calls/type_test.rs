//! Reads a virtual call from the type test that the front end put on its vtable.

use super::calls_to;
use crate::analysis::address::Address;
use crate::ir::{Call, Inst, Module, Opcode, Value};

const TESTS: [&str; 2] = ["llvm.type.test", "llvm.public.type.test"];
/// Under control-flow integrity or virtual function elimination, this both checks the type and loads
/// the slot.
const CHECKED_LOAD: &str = "llvm.type.checked.load";

/// The offsets of virtual bases come before a vtable's offset to the top and its `type_info`.
const FIRST_BASE_OFFSET: i64 = -24;

pub struct VirtualCall {
    pub vptr_load: Inst,
    /// The function's offset in the vtable: a word that is known before `vptr_load`.
    pub slot: Value,
    pub type_id: Value,
    pub is_through_member_pointer: bool,
}

pub fn all(module: Module) -> Vec<Call> {
    TESTS.into_iter().chain([CHECKED_LOAD]).flat_map(|name| calls_to(module, name)).collect()
}

/// The call that a type test stands before. There is none for the type tests that control-flow
/// integrity puts on casts and on function pointers.
pub fn virtual_call(test: Call) -> Option<VirtualCall> {
    let (tested, type_id) = (test.operand(0), test.operand(test.argument_count() - 1));
    if type_id.metadata_text().is_some_and(|id| !id.starts_with("_ZTS")) {
        return None;
    }
    // For a member pointer, what is tested is the address of the slot.
    let is_through_member_pointer = tested.opcode() == Opcode::Gep;
    let vptr_load = as_load(if is_through_member_pointer { tested.operand(0) } else { tested })?;
    let word = test.module().int_type(64);
    let is_checked_load = test.callee_name() == CHECKED_LOAD;
    let slot = if is_through_member_pointer {
        // A relative vtable's slots are not read by loads.
        let is_loaded = is_checked_load || slot_loads(vptr_load).next().is_some();
        let [_, slot] = byte_step(tested).filter(|[_, slot]| is_loaded && slot.ty() == word)?;
        // The front end works the slot out after it has read the vptr.
        let mut later = std::iter::successors(vptr_load.next(), |inst| inst.next());
        if let Some(next) = later.find(|inst| **inst == slot).and_then(Inst::next) {
            vptr_load.move_before(next);
        }
        slot
    } else if is_checked_load {
        word.constant(test.operand(1).as_constant()? as u64)
    } else {
        let is_called = |load: &Inst| {
            load.users().filter_map(|user| user.as_call()).any(|call| call.target() == **load)
        };
        let load = slot_loads(vptr_load).find(is_called)?;
        word.constant(Address::of(load.operand(0), test.module()).offset as u64)
    };
    Some(VirtualCall { vptr_load, slot, type_id, is_through_member_pointer })
}

impl VirtualCall {
    /// If the function is a virtual base's, the earlier load of a vptr by which that base was found.
    pub fn base_finder(&self) -> Option<Inst> {
        let [object, offset] = byte_step(self.vptr_load.operand(0))?;
        // A base of the virtual base lies a constant further on.
        let offset = if offset.opcode() == Opcode::Add { offset.operand(0) } else { offset };
        let [vtable, entry] = byte_step(as_load(offset)?.operand(0))?;
        let load = as_load(vtable)?;
        (load.operand(0) == object && entry.as_constant()? <= FIRST_BASE_OFFSET).then_some(load)
    }
}

/// The pointer and the distance of a step over bytes.
fn byte_step(value: Value) -> Option<[Value; 2]> {
    let is_step =
        value.opcode() == Opcode::Gep && value.gep_source_type().integer_bits() == Some(8);
    is_step.then(|| [value.operand(0), value.operand(1)])
}

fn as_load(value: Value) -> Option<Inst> {
    let is_load = value.opcode() == Opcode::Load && value.operand(0).ty().is_flat_pointer();
    value.as_inst().filter(|_| is_load)
}

fn slot_loads(vptr_load: Inst) -> impl Iterator<Item = Inst> {
    let steps = vptr_load.users().filter(|user| user.opcode() == Opcode::Gep);
    steps.chain([*vptr_load]).flat_map(Value::users).filter_map(as_load)
}

/// Removes a test that is only assumed to hold. One that the program branches on stays.
pub fn remove(test: Call) {
    let assumption =
        |user: Value| user.as_call().filter(|call| call.callee_name() == "llvm.assume");
    if let Some(assumptions) = test.users().map(assumption).collect::<Option<Vec<_>>>() {
        for call in assumptions {
            call.erase();
        }
        test.erase();
    }
}
