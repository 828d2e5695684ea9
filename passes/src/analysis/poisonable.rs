//! Finds the accesses that stay inside their variable, and yet may meet poison in it.
//!
//! Only a variable whose address gets out of sight can be poisoned. Checking every access to all of those
//! would cost programs that poison nothing, so these are chosen:
//!
//! - any access to a variable that this module poisons or annotates by name;
//! - any access to a variable of more than a granule, if this module poisons through other pointers;
//! - a call that fills, copies or compares a variable, since another module may have poisoned it.

use coretrace_abi::shadow::GRANULE;
use rustc_hash::FxHashSet;

use super::access::Access;
use super::address::Address;
use super::locals::Locals;
use super::proven::{variable_at, variable_size};
use super::stack_safety::StackSafety;
use crate::ir::{Linkage, Module, Value};

const POISONERS: [&str; 2] = ["__asan_poison_memory_region", "coretrace_poison"];

/// These say nothing of other variables, since every `std::vector` calls them for its heap block.
const ANNOTATORS: [&str; 2] = [
    "__sanitizer_annotate_contiguous_container",
    "__sanitizer_annotate_double_ended_contiguous_container",
];

#[derive(Default)]
pub struct Poisonable {
    named: FxHashSet<Value>,
    poisons_through_pointers: bool,
    /// The globals that are constant, or whose address stays in sight.
    safe_globals: FxHashSet<Value>,
}

impl Poisonable {
    /// Call it before any check adds a use of a global.
    pub fn of(module: Module, safety: &StackSafety) -> Poisonable {
        let mut found = Poisonable::default();
        for function in module.functions() {
            let poisons = POISONERS.contains(&function.name());
            if !poisons && !ANNOTATORS.contains(&function.name()) {
                continue;
            }
            for user in function.users() {
                let call = user.as_call().filter(|call| call.callee() == Some(function));
                let start = call.filter(|call| call.argument_count() > 0).map(|it| it.operand(0));
                match start.and_then(|start| variable_at(Address::of(start, module).base.root)) {
                    Some(variable) => _ = found.named.insert(variable),
                    None => found.poisons_through_pointers |= poisons,
                }
            }
        }
        let safe = module.globals().filter(|global| {
            global.is_constant()
                || global.linkage() == Linkage::Local
                    && safety.is_self_contained(**global, module.size_of(global.content_type()))
        });
        found.safe_globals = safe.map(|global| *global).collect();
        found
    }

    /// Whether an access to the variable at `root` needs its check for the sake of poison.
    pub fn may_meet_poison(&self, access: &Access, root: Value, locals: &Locals) -> bool {
        let Some(variable) = variable_at(root) else { return false };
        let could_be_a_pool = || variable_size(root, access.inst.module()) > Some(GRANULE as u64);
        let is_out_of_sight = || match variable.as_global() {
            Some(_) => !self.safe_globals.contains(&variable),
            None => !locals.is_private(variable),
        };
        self.named.contains(&variable)
            || (self.poisons_through_pointers || access.inst.as_call().is_some())
                && could_be_a_pool()
                && is_out_of_sight()
    }
}
