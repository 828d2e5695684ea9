//! Tells the runtime which functions an object file defines and calls, and whether it has stores that are
//! not seen. From that the runtime knows whether every store in the process is.

use coretrace_abi::symbols::{ADD_WRITERS, Direction, REMOVE_WRITERS, SETTLE_WRITERS};
use coretrace_abi::uninit::{
    IS_CALLED, OPEN_FILTER, UNSEEN_WRITER, hides_stores, is_harmless, name_hash,
};
use rustc_hash::FxHashSet;

use super::stores;
use crate::analysis::access;
use crate::analysis::libc_calls::Library;
use crate::backend::runtime;
use crate::instrument::constructor::HookCalls;
use crate::ir::{Builder, Function, Inst, Module, Opcode, Value};

pub fn add_filter(module: Module) -> Value {
    let open = module.int_type(8).constant(OPEN_FILTER.into());
    *module.add_constant("coretrace.filter", open.ty()).with_contents(open).writable()
}

pub fn list(module: Module, checked: &[Function], library: &Library) -> Vec<u64> {
    let checked = FxHashSet::from_iter(checked);
    let mut entries = Vec::from_iter(module.aliases().map(|alias| name_hash(alias.name()).into()));
    for function in module.functions().filter(|it| !it.is_intrinsic() && !is_harmless(it.name())) {
        let hash = u64::from(name_hash(function.name()));
        // A call through a pointer has no check after it.
        let is_called =
            |user: Value| user.as_call().is_some_and(|call| call.callee() == Some(function));
        let is_seen = match function.is_defined() {
            true => {
                entries.extend((!function.is_internal()).then_some(hash));
                !function
                    .instructions()
                    .any(|inst| is_unseen_store(inst, checked.contains(&function)))
            }
            false if function.users().next().is_none() => true,
            false => {
                entries.push(hash | IS_CALLED);
                !hides_stores(function.name())
                    && (!library.has(function) || function.users().all(is_called))
            }
        };
        if !is_seen {
            return vec![UNSEEN_WRITER];
        }
    }
    entries
}

fn is_unseen_store(inst: Inst, is_checked: bool) -> bool {
    if let Some([text, constraints]) = inst.as_call().and_then(|call| call.assembly()) {
        let names_memory =
            constraints.contains(&b'*') || constraints.windows(6).any(|it| it == b"memory");
        return names_memory && !text.trim_ascii().is_empty();
    }
    // This is from an unchecked body that was inlined.
    if inst.opcode() == Opcode::Store && inst.is_unchecked() && inst.is_volatile() {
        return true;
    }
    let is_plain = inst.opcode() == Opcode::Store && !inst.is_atomic()
        || inst.as_call().is_some_and(|call| call.callee_name().starts_with("llvm.mem"));
    let is_unseen = |write: &access::Access| match is_checked {
        true => !is_plain && (inst.as_call().is_some() || stores::may_split_word(write)),
        false => write.pointer.opcode() != Opcode::Alloca,
    };
    access::of(inst).iter().filter(|it| it.direction == Direction::Write).any(is_unseen)
}

pub fn register(filter: Value, entries: Vec<u64>, checked: &[Function], calls: &mut HookCalls) {
    calls.at_load(ADD_WRITERS, move |builder| {
        let module = builder.module;
        let contents =
            module.constant_bytes(&Vec::from_iter(entries.iter().flat_map(|it| it.to_le_bytes())));
        let list = module.add_constant("coretrace.writers", contents.ty()).with_contents(contents);
        vec![filter, *list.with_alignment(8), builder.word(entries.len() as u64)]
    });
    calls.at_unload(REMOVE_WRITERS, move |_| vec![filter]);
    if let Some(&main) = checked.iter().find(|function| function.name() == "main") {
        let builder = Builder::before(main.gather_static_allocas());
        runtime::call(&builder, SETTLE_WRITERS, builder.module.void_type(), &[]);
    }
}
