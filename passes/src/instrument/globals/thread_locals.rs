//! Has the runtime mark the redzones of each thread's copy of a thread-local.
//!
//! A library that is loaded late gets its copies only as each thread first asks for them, so the code
//! that takes such an address also looks whether the copy is marked.

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::symbols::{ADD_THREAD_LOCAL, REACH_THREAD_LOCAL, REMOVE_THREAD_LOCAL};
use rustc_hash::{FxHashMap, FxHashSet};

use super::storage::Storage;
use crate::analysis::address::Address;
use crate::analysis::{access, proven, variables};
use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::backend::shadow::Shadow;
use crate::instrument::constructor::HookCalls;
use crate::ir::{Builder, Function, Global, Inst, Predicate, Value};

/// Starts the name of the function through which C++ reaches a thread-local.
const WRAPPER: &str = "_ZTW";

pub fn as_address_taker(user: Value) -> Option<Inst> {
    let call = user.as_call()?;
    call.callee_name().starts_with("llvm.threadlocal.address").then_some(*call)
}

/// The instructions that find the variable for more than accesses that are proven in bounds.
pub fn address_takers(global: Global) -> Vec<Inst> {
    let is_proven = |&(user, pointer): &(Value, Value)| {
        let Some(inst) = user.as_inst() else { return false };
        let (module, accesses) = (inst.module(), access::of(inst));
        let fitting = accesses.iter().filter(|it| {
            it.pointer == pointer
                && proven::in_bounds(&Address::of(pointer, module), it.extent, module)
        });
        fitting.count() == inst.operands().filter(|&operand| operand == pointer).count()
    };
    let takers = global.users().filter_map(as_address_taker);
    takers.filter(|&taker| !variables::uses(*taker).iter().all(is_proven)).collect()
}

pub fn announce(
    variables: &[(Storage, Vec<Inst>)],
    checked: &[Function],
    shadow: Shadow,
    calls: &mut HookCalls,
) {
    let mut by_taker = FxHashMap::default();
    for &(Storage { whole, offset, record }, ref takers) in variables {
        // The symbol may lead to another file's definition, so the runtime is given this file's.
        let arguments = move |builder: &Builder| {
            let start = builder.advance(builder.thread_local_address(*whole), builder.word(offset));
            vec![start, *record]
        };
        calls.at_load(ADD_THREAD_LOCAL, arguments);
        calls.at_unload(REMOVE_THREAD_LOCAL, move |_| vec![*record]);
        by_taker.extend(takers.iter().map(|&taker| (taker, arguments)));
    }
    let Some(module) = by_taker.keys().next().map(|taker| taker.module()) else { return };
    let users: FxHashSet<_> = by_taker.keys().map(|taker| taker.block().function()).collect();
    let may_call_runtime = |it: &Function| checked.contains(it) || it.name().starts_with(WRAPPER);
    for function in
        module.defined_functions().filter(|it| users.contains(it) && may_call_runtime(it))
    {
        let mut cold_blocks = ColdBlocks::new(function);
        for taker in function.instructions().collect::<Vec<_>>() {
            let Some(arguments) = by_taker.get(&taker) else { continue };
            let builder = Builder::before(taker.next().expect("a terminator follows"));
            let header = builder.sub(builder.to_word(*taker), builder.word(GRANULE as u64));
            let mark = shadow.load(&builder, header);
            let is_bare =
                builder.compare(builder.word(Mark::Header as u64), Predicate::Above, mark);
            let cold = cold_blocks.add(is_bare).builder;
            runtime::call(&cold, REACH_THREAD_LOCAL, module.void_type(), &arguments(&cold));
        }
        cold_blocks.connect();
        runtime::admit_calls(function);
    }
}
