//! Gives each variable-length array and `alloca` a side-stack frame of its own.
//!
//! The real `alloca` stays, to hold the link that chains these frames. Links therefore die exactly
//! when the stack pointer passes them, as the variables would have.

use coretrace_abi::symbols::{ENTER_DYNAMIC, LEAVE_DYNAMIC};
use coretrace_abi::variable::describe;

use super::locals::Local;
use crate::ir::{Builder, Function, Inst};
use crate::{runtime, variables};

const LINK_SIZE: u64 = 16;

pub fn build(function: Function, locals: &[Local], exits: &[Inst]) {
    if locals.is_empty() {
        return;
    }
    let (module, start) = (function.module(), Builder::at_start(function));
    let newest = *start.alloca(start.word(8), 8);
    start.store(start.word(0), newest);

    let restores =
        function.calls().filter(|call| call.callee_name().starts_with("llvm.stackrestore"));
    let mut releases: Vec<_> = restores.map(|call| (*call, call.operand(0))).collect();
    releases.extend(exits.iter().map(|&exit| (exit, start.word(u64::MAX))));
    for (position, limit) in releases {
        let builder = Builder::before(position);
        runtime::call(
            &builder,
            LEAVE_DYNAMIC,
            module.void_type(),
            &[newest, builder.to_word(limit)],
        );
    }

    for local @ &Local { alloca, .. } in locals {
        let builder = Builder::before(alloca);
        let element = builder.word(module.size_of(alloca.allocated_type()));
        let size = builder.mul(builder.to_word(alloca.operand(0)), element);
        let link = builder
            .alloca(builder.add(size, builder.word(LINK_SIZE)), alloca.alignment().max(LINK_SIZE));
        let description = describe([&variables::described(local.declaration(), 0, 0)]);
        let description = module.add_string(description.as_bytes());
        let arguments = [description, *link, newest, size, builder.word(alloca.alignment())];
        super::replace(
            alloca,
            **runtime::call(&builder, ENTER_DYNAMIC, module.pointer_type(), &arguments),
        );
    }
}
