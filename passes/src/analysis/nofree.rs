//! Infers the nofree functions: those that return without freeing memory or synchronizing, so that
//! checks stay available across calls to them. The result is recorded as a function attribute.
//!
//! LLVM infers `nofree` and `nosync` too, but not for templates and inline functions, not past a path
//! that throws or aborts, and not for the C library. Accepting those is sound because:
//!
//! - every copy of a template comes from the same source, and so frees and synchronizes alike;
//! - a block that ends in `unreachable` is on no path to a return. An exception that the caller
//!   catches comes through an `invoke`, and a `longjmp` through `setjmp`, and both kill all checks;
//! - the scopes that a callee ends are those of its own locals.

use rustc_hash::{FxHashMap, FxHashSet};

use super::access::{self, Effect, NOFREE};
use super::libc_calls::Library;
use super::variables;
use crate::ir::{Function, Inst, Module, Opcode, Place};

/// Marks the nofree functions. `trusted` are the checked functions whose bodies here are those that
/// will run.
pub fn infer(module: Module, trusted: &[Function], library: &Library) {
    let mark = |function: Function| function.attributes(Place::Function).set_text(NOFREE, "");
    module.functions().filter(|&f| only_computes(f, library)).for_each(mark);

    let mut nofree: FxHashSet<Function> = trusted.iter().copied().collect();
    let (mut callers, mut may_free) = (FxHashMap::<Function, Vec<Function>>::default(), Vec::new());
    for &function in trusted {
        for inst in killing_instructions(function) {
            let call = inst.as_call().filter(|call| call.opcode() == Opcode::Call);
            match call.and_then(|call| call.callee()).filter(|callee| nofree.contains(callee)) {
                Some(callee) => callers.entry(callee).or_default().push(function),
                None => {
                    may_free.push(function);
                    break;
                }
            }
        }
    }
    while let Some(function) = may_free.pop() {
        nofree.remove(&function);
        may_free.extend(callers.remove(&function).unwrap_or_default());
    }
    for function in nofree {
        mark(function);
    }
}

fn killing_instructions(function: Function) -> impl Iterator<Item = Inst> {
    (function.blocks().filter(|block| block.terminator().opcode() != Opcode::Unreachable))
        .flat_map(|block| block.instructions())
        .filter(|&inst| access::effect(inst) == Effect::Kills)
        .filter(|&inst| variables::marker(*inst).is_none())
}

/// Whether this is a string or mathematical function. LLVM limits their memory effects, and not those
/// of `stdio`.
fn only_computes(function: Function, library: &Library) -> bool {
    let count = function.parameter_count();
    let is_mathematical = count > 0 && (0..count).all(|n| function.parameter(n).ty().is_float());
    !function.is_defined()
        && (library.has(function) || is_mathematical)
        && ["memory", "nofree", "willreturn"].into_iter().all(|name| function.has(name))
}
