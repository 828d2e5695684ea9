//! Sets apart the code that ifunc resolvers run. The loader calls them before there is a shadow, so
//! it cannot be checked.

use coretrace_abi::symbols::BEFORE_RESOLVER;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::backend::runtime;
use crate::ir::{Builder, Call, Function, Module};

/// Gives the resolvers private copies of the functions that they call, so that those stay checked for
/// their other callers. Returns all that the resolvers then run.
pub fn isolate(module: Module) -> FxHashSet<Function> {
    let mut early: FxHashSet<Function> = module.ifunc_resolvers().collect();
    let mut copies = FxHashMap::default();
    let mut pending: Vec<Function> = module.ifunc_resolvers().collect();
    while let Some(function) = pending.pop() {
        for call in function.calls() {
            let callee = call.callee().filter(|f| f.is_defined() && !early.contains(f));
            let Some(callee) = callee else { continue };
            let copy =
                *copies.entry(callee).or_insert_with(|| callee.private_copy().unwrap_or(callee));
            call.set_operand(call.operands().count() as u32 - 1, *copy);
            if early.insert(copy) {
                pending.push(copy);
            }
        }
    }
    early
}

/// A helper in another file cannot be copied, so it is given a shadow for its checks to read.
pub fn prepare_for_other_files(early: &FxHashSet<Function>) {
    // The compiler's own resolvers call only this, which is in its library.
    let leaves_file = |call: &Call| {
        call.callee().is_some_and(|callee| {
            !callee.is_defined()
                && !callee.is_intrinsic()
                && callee.name() != "__cpu_indicator_init"
        })
    };
    let calls: Vec<Call> = early.iter().flat_map(|f| f.calls()).filter(leaves_file).collect();
    for call in calls {
        runtime::call(&Builder::before(*call), BEFORE_RESOLVER, call.module().void_type(), &[]);
    }
}
