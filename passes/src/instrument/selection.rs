//! Decides which functions are checked.
//!
//! Between our two passes the answer is held by `sanitize_address`. That attribute also stops LLVM
//! from speculating loads, and from inlining between checked and unchecked functions.

use coretrace_abi::options::Switch;
use rustc_hash::FxHashSet;

use super::resolvers;
use crate::analysis::access;
use crate::analysis::address::Address;
use crate::ir::{Function, Module, Opcode, Place};
use crate::settings::Settings;

const CHECKED: &str = "sanitize_address";

/// Where the front end records a call to a profiling hook, for LLVM to insert later.
const ENTRY_MARKS: [&str; 2] = ["instrument-function-entry", "instrument-function-entry-inlined"];
const OUR_ENTRY_HOOK: &str = "__cyg_profile_func_enter_bare";

/// Functions that clang makes up. They hold the user's code but get no entry mark.
const GENERATED: [&str; 6] = ["__cxx_global_", "_GLOBAL__", "__tls_init", "__dtor_", "__omp", "."];

/// The functions that may call the runtime. Call this before [`mark_checked_functions`] removes the
/// marks.
pub fn eligible_functions(module: Module, settings: &Settings) -> FxHashSet<Function> {
    let too_early = resolvers::isolate(module);
    if settings.has(Switch::Bounds) {
        resolvers::prepare_for_other_files(&too_early);
    }
    module
        .defined_functions()
        .filter(|f| !opted_out(*f, settings) && !too_early.contains(f))
        .collect()
}

/// Those of the `eligible` functions that lack `no_instrument_function`. Call this before
/// [`mark_checked_functions`] removes the marks.
pub fn traceable_functions(
    eligible: &FxHashSet<Function>,
    settings: &Settings,
) -> FxHashSet<Function> {
    let is_traceable = |&f: &Function| !settings.has(Switch::EntryMarks) || allows_entry_hook(f);
    eligible.iter().copied().filter(is_traceable).collect()
}

pub fn mark_checked_functions(module: Module, eligible: &FxHashSet<Function>, settings: &Settings) {
    for function in module.defined_functions() {
        let attributes = function.attributes(Place::Function);
        if settings.has(Switch::Bounds) && eligible.contains(&function) {
            attributes.add(CHECKED);
        } else {
            attributes.remove(CHECKED);
            if settings.has(Switch::Bounds) && is_forced_inline(function) {
                shield_accesses(function);
            }
        }
        if settings.has(Switch::EntryMarks)
            && !settings.has(Switch::KeepEntryMarks)
            && attributes.text(ENTRY_MARKS[1]) == Some(OUR_ENTRY_HOOK)
        {
            attributes.remove(ENTRY_MARKS[1]);
        }
    }
}

pub fn is_checked(function: Function) -> bool {
    function.has(CHECKED)
}

pub fn checked_functions(module: Module) -> impl Iterator<Item = Function> {
    module.defined_functions().filter(|&function| is_checked(function))
}

/// Returns the checked functions and removes their marks, so that LLVM's own AddressSanitizer pass
/// finds nothing to do.
pub fn take_checked_functions(module: Module) -> Vec<Function> {
    let checked = checked_functions(module).collect();
    module.functions().for_each(|function| function.attributes(Place::Function).remove(CHECKED));
    checked
}

pub fn turn_optimization_off(module: Module, settings: &Settings) {
    for function in module.defined_functions() {
        if settings.is_user_code(function.file().as_deref()) && !function.has("alwaysinline") {
            let attributes = function.attributes(Place::Function);
            for name in ["optsize", "minsize", "optdebug"] {
                attributes.remove(name);
            }
            for name in ["optnone", "noinline"] {
                attributes.add(name);
            }
        }
    }
}

fn is_forced_inline(function: Function) -> bool {
    function.has("alwaysinline")
        || function.users().filter_map(|user| user.as_call()).any(|call| call.has("alwaysinline"))
}

/// Exempts the accesses of an unchecked body that will be inlined into checked functions. The optimizer
/// drops metadata from an access that it rewrites, and it rewrites no volatile one.
fn shield_accesses(function: Function) {
    for inst in function.instructions() {
        let accesses = access::of(inst);
        inst.mark_unchecked();
        let is_local =
            |pointer| Address::of(pointer, function.module()).base.root.opcode() == Opcode::Alloca;
        if accesses.iter().any(|access| !is_local(access.pointer)) {
            inst.make_volatile();
        }
    }
}

fn opted_out(function: Function, settings: &Settings) -> bool {
    function.has("naked")
        || function.has("disable_sanitizer_instrumentation")
        || settings.has(Switch::SanitizeMarks) && !function.has(CHECKED)
}

fn allows_entry_hook(function: Function) -> bool {
    ENTRY_MARKS.iter().any(|mark| function.has(mark))
        || GENERATED.iter().any(|prefix| function.name().starts_with(prefix))
        || is_closure(function.name())
        // Newer LLVMs have already turned `-finstrument-functions` marks into calls.
        || function.calls().any(|call| call.callee_name() == "__cyg_profile_func_enter")
}

/// The front end marks no lambda or block that is outside all functions. Those inside share these
/// names, and so are traced even with `no_instrument_function`.
fn is_closure(symbol: &str) -> bool {
    let is_lambda = symbol.contains("$_")
        || symbol.split_once("Ul").is_some_and(|(_, rest)| rest.contains("_cl"));
    is_lambda && symbol.starts_with("_Z") || symbol.contains("_block_invoke")
}
