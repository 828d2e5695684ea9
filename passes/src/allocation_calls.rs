//! Keeps heap calls through optimization, and tells the runtime which ones the user wrote.
//!
//! Calls keep their callee. Whoever provides `malloc` or `operator new` in the linked program, be it
//! our runtime, the program itself or `--wrap`, therefore gets the same calls as in a plain build.

use coretrace_abi::allocation::{Role, UserCall, role};
use coretrace_abi::symbols::USER_ALLOCATION;

use crate::ir::{Attributes, Builder, Call, Function, Module, Place};
use crate::settings::Settings;

pub fn keep(module: Module) {
    for (function, _) in heap_functions(module) {
        make_opaque(|place| function.attributes(place));
        for call in calls_to(function) {
            make_opaque(|place| call.attributes(place));
            // Each call keeps its own line, and its caller stays on the recorded stack.
            call.attributes(Place::Function).add("nomerge");
            call.keep_caller_frame();
        }
    }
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
    let allocators = heap_functions(module).filter(|&(_, role)| role == Role::Allocates);
    for call in allocators.flat_map(|(function, _)| calls_to(function)) {
        if settings.is_user_code(call.location().and_then(|at| at.file()).as_deref()) {
            let flag = module.declare_global(USER_ALLOCATION, byte).thread_local();
            let mark = UserCall::to(call.callee_name(), is_unused(call)).encode();
            Builder::before(*call).store(byte.constant(mark.into()), *flag);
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
