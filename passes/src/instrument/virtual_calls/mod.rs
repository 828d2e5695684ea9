//! Traces and checks virtual calls.
//!
//! Only the front end's type tests say what is a virtual call, so C's `p->ops->f()` is left alone.
//! Before the optimizer, [`mark`] trades each type test for a call that reads the object and changes
//! nothing in the program. A call that is then devirtualized keeps its mark, and so every level sees
//! the same calls. Afterwards, [`lower`] turns the marks into checks.

mod bounds;
mod static_type;
mod type_test;

use std::hash::{DefaultHasher, Hash, Hasher};

use coretrace_abi::options::Switch;
use coretrace_abi::symbols::FORGET_VTABLES;
use coretrace_abi::virtual_calls::Site;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::backend::cold::ColdBlocks;
use crate::backend::{Backend, VirtualCallCheck, runtime};
use crate::ir::{Builder, Call, Function, Inst, Module, Place, Type, Value};
use crate::settings::Settings;
pub use bounds::take_over_bounds_checks;
use static_type::StaticTypes;

/// `void (this, slot)`. It is declared, and never linked.
const MARK: &str = "coretrace.virtual_call";
/// Attributes of a mark.
const STATIC_TYPE: &str = "coretrace-static-type";
const FINDS_BASE: &str = "coretrace-finds-base";
const UNTRACED: &str = "coretrace-untraced";
const CHECKS_VPTR: &str = "coretrace-checks-vptr";
const CHECKS_SLOT: &str = "coretrace-checks-slot";

/// `memory(argmem: read, inaccessiblemem: readwrite)`, at two bits for each location.
const READS_OBJECT_AND_REPORTS: u64 = 0b11_01;

pub fn is_wanted(settings: &Settings) -> bool {
    settings.options.watches_virtual_calls()
}

pub fn mark(
    module: Module,
    eligible: &FxHashSet<Function>,
    traceable: &FxHashSet<Function>,
    settings: &Settings,
) {
    let tests = type_test::all(module);
    let types = StaticTypes::of(module);
    let mut marked = FxHashSet::default();
    let wanted = tests.iter().filter(|test| eligible.contains(&test.block().function()));
    for call in wanted.filter_map(|&test| type_test::virtual_call(test)) {
        if !marked.insert(call.vptr_load) {
            continue;
        }
        if let Some(load) = call.base_finder().filter(|_| settings.has(Switch::VtableDiag)) {
            let builder = Builder::before(load);
            builder.set_location(call.vptr_load.location());
            add_mark(&builder, load, builder.word(0))
                .attributes(Place::Function)
                .set_text(FINDS_BASE, "");
        }
        let mark = add_mark(&Builder::before(call.vptr_load), call.vptr_load, call.slot);
        mark.attributes(Place::Function).set_text(STATIC_TYPE, types.name(&call).unwrap_or(""));
        if !traceable.contains(&mark.block().function()) {
            mark.attributes(Place::Function).set_text(UNTRACED, "");
        }
    }
    if !settings.has(Switch::KeepTypeTests) {
        for test in tests {
            type_test::remove(test);
        }
    }
}

/// The mark lacks `willreturn`, or the optimizer would drop it along with a load from null.
fn add_mark(builder: &Builder, vptr_load: Inst, slot: Value) -> Call {
    let module = builder.module;
    let signature = Type::function(module.void_type(), &[module.pointer_type(), slot.ty()]);
    let function = module.function(MARK, signature);
    let attributes = function.attributes(Place::Function);
    for name in ["nounwind", "nofree", "nosync"] {
        attributes.add(name);
    }
    attributes.set_number("memory", READS_OBJECT_AND_REPORTS);
    function.attributes(Place::Parameter(0)).forbid_capture();
    let mark = builder.call(function, &[vptr_load.operand(0), slot]);
    mark.attributes(Place::Function).add("nomerge");
    mark
}

pub fn lower(module: Module, settings: &Settings, backend: &dyn Backend) {
    let mut names = FxHashMap::default();
    let mut hasher = DefaultHasher::new();
    module.source_name().hash(&mut hasher);
    for mark in calls_to(module, MARK) {
        let (function, attributes) = (mark.block().function(), mark.attributes(Place::Function));
        let name = attributes.text(STATIC_TYPE).unwrap_or("");
        (function.name(), name).hash(&mut hasher);
        let finds_base = attributes.has(FINDS_BASE);
        let may_trace = !finds_base && !attributes.has(UNTRACED);
        let site = Site {
            traces_vtable: settings.has(Switch::Vtable) && may_trace,
            traces_call: settings.has(Switch::VcallTrace) && may_trace,
            diagnoses: settings.has(Switch::VtableDiag),
            is_user_code: settings
                .is_user_code(mark.location().and_then(|at| at.file()).as_deref()),
            finds_base,
            checks_vptr: attributes.has(CHECKS_VPTR),
            checks_slot: attributes.has(CHECKS_SLOT),
        };
        let static_type = *names.entry(name).or_insert_with(|| module.add_string(name.as_bytes()));
        let (this, slot, salt) = (mark.operand(0), mark.operand(1), hasher.finish());
        let check = VirtualCallCheck { site, this, slot, static_type, salt };
        let mut cold_blocks = ColdBlocks::new(function);
        backend.check_virtual_call(&Builder::before(*mark), &check, &mut cold_blocks);
        cold_blocks.connect();
        mark.erase();
        runtime::admit_calls(function);
    }
    // An unchecked library does not tell the runtime that its vtables are gone.
    for next in calls_to(module, "dlclose").into_iter().filter_map(Call::continuation) {
        runtime::call(&Builder::before(next), FORGET_VTABLES, module.void_type(), &[]);
    }
}

fn calls_to(module: Module, name: &str) -> Vec<Call> {
    let users = module.functions().filter(|f| f.name() == name).flat_map(|f| f.users());
    users.filter_map(|user| user.as_call()).filter(|call| call.callee_name() == name).collect()
}
