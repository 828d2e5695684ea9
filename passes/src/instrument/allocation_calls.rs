//! Keeps heap calls through optimization, and tells the runtime which ones the user wrote.
//!
//! Calls keep their callee. Whoever provides `malloc` or `operator new` in the linked program, be it
//! our runtime, the program itself or `--wrap`, therefore gets the same calls as in a plain build.

use coretrace_abi::allocation::{DELETES_ANY_TYPE, DELETES_EXACT_TYPE, Role, UserCall, role};
use coretrace_abi::symbols::USER_ALLOCATION;

use crate::ir::{Attributes, Builder, Call, Function, Inst, Module, Opcode, Place, Value};
use crate::settings::Settings;

// Attributes of a `delete`, from before the optimizer until after it.
const ANY_TYPE: &str = "coretrace-any-type";
const EXACT_TYPE: &str = "coretrace-exact-type";
const DELETE_MARKS: [(&str, u8); 2] =
    [(ANY_TYPE, DELETES_ANY_TYPE), (EXACT_TYPE, DELETES_EXACT_TYPE)];

pub fn keep(module: Module) {
    for (function, role) in heap_functions(module) {
        make_opaque(|place| function.attributes(place));
        for call in calls_to(function) {
            make_opaque(|place| call.attributes(place));
            // Each call keeps its own line, and its caller stays on the recorded backtrace.
            call.attributes(Place::Function).add("nomerge");
            call.keep_caller_frame();
            if role == Role::Releases
                && let Some(attribute) = delete_attribute(call)
            {
                call.attributes(Place::Function).set_text(attribute, "");
            }
        }
    }
}

/// Before the optimizer, only a `delete` expression passes a constant size or alignment.
fn delete_attribute(call: Call) -> Option<&'static str> {
    if call.argument_count() == 0 {
        None
    } else if is_whole_object(call.operand(0)) {
        Some(ANY_TYPE)
    } else {
        (call.argument_count() > 1 && call.operand(1).as_constant().is_some()).then_some(EXACT_TYPE)
    }
}

/// For `::delete` through a base with a virtual destructor, clang finds the whole object by the offset
/// in the vtable, but passes the size and alignment of the base.
fn is_whole_object(pointer: Value) -> bool {
    const OFFSET_TO_TOP: i64 = -2;
    let index_in = |address: Value| {
        let is_step = address.opcode() == Opcode::Gep && address.operands().count() == 2;
        is_step.then(|| address.operand(1))
    };
    let load = index_in(pointer).filter(|offset| offset.opcode() == Opcode::Load);
    load.and_then(|load| index_in(load.operand(0))?.as_constant()) == Some(OFFSET_TO_TOP)
}

fn make_opaque(at: impl Fn(Place) -> Attributes) {
    for name in ["builtin", "allockind", "alloc-family", "memory"] {
        at(Place::Function).remove(name);
    }
    at(Place::Function).add("nobuiltin");
    // A store to a block that nothing else can see would be deleted, in bounds or not.
    at(Place::Result).remove("noalias");
}

pub fn mark_users(module: Module, settings: &Settings) {
    let byte = module.int_type(8);
    let mark = |before: Inst, value: u8| {
        let flag = module.declare_global(USER_ALLOCATION, byte).thread_local();
        Builder::before(before).store(byte.constant(value.into()), *flag);
    };
    for (function, role) in heap_functions(module) {
        for call in calls_to(function) {
            let is_users =
                || settings.is_user_code(call.location().and_then(|at| at.file()).as_deref());
            if role == Role::Allocates && is_users() {
                mark(*call, UserCall::to(call.callee_name(), is_unused(call)).encode());
            } else if let Some(&(_, value)) = DELETE_MARKS.iter().find(|(name, _)| call.has(name))
                && let Some(next) = call.continuation()
            {
                mark(*call, value);
                mark(next, 0);
            }
        }
    }
}

/// The optimizer also drops a result that was only kept in variables.
fn is_unused(call: Call) -> bool {
    call.ty().is_pointer() && call.users().next().is_none()
}

fn heap_functions(module: Module) -> impl Iterator<Item = (Function, Role)> {
    let declared = module.functions().filter(|function| !function.is_defined());
    declared.filter_map(|function| Some((function, role(function.name())?)))
}

fn calls_to(function: Function) -> impl Iterator<Item = Call> {
    let calls = function.users().filter_map(|user| user.as_call());
    calls.filter(move |call| call.callee() == Some(function))
}
