//! Gives each variable-length array and `alloca` a frame of its own.
//!
//! The real `alloca` stays, to hold either that frame or the link that chains those on the fake stack.
//! Links therefore die exactly when the stack pointer passes them, as the variables would have.

use std::mem::offset_of;

use coretrace_abi::symbols::{ENTER_DYNAMIC, ENTER_REAL_DYNAMIC, LEAVE_DYNAMIC};
use coretrace_abi::variable::describe;
use coretrace_abi::variable::dynamic::{Chain, LINK_SIZE, overhead};

use super::placement::{Placement, return_slot};
use crate::analysis::locals::Local;
use crate::analysis::variables;
use crate::backend::runtime;
use crate::ir::{Builder, Function, Inst};

pub fn build(function: Function, locals: &[Local], exits: &[Inst], placement: Placement) {
    if locals.is_empty() {
        return;
    }
    let (module, start) = (function.module(), Builder::at_start(function));
    let chain = *start.alloca(start.word(size_of::<Chain>() as u64), 8);
    let slot_offset = offset_of!(Chain, return_slot) as u64;
    start.fill(chain, 0, slot_offset);
    start.store(return_slot(&start), start.advance(chain, start.word(slot_offset)));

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
            &[chain, builder.to_word(limit)],
        );
    }

    let hook = if placement == Placement::RealStack { ENTER_REAL_DYNAMIC } else { ENTER_DYNAMIC };
    for local @ &Local { alloca, .. } in locals {
        let builder = Builder::before(alloca);
        let element = builder.word(module.size_of(alloca.allocated_type()));
        let size = builder.mul(builder.to_word(alloca.operand(0)), element);
        let alignment = alloca.alignment().max(LINK_SIZE);
        let link = *builder.alloca(builder.add(size, builder.word(overhead(alignment))), alignment);
        let description = describe([&variables::described(local.declaration(), 0, 0)]);
        builder.store(module.add_string(description.as_bytes()), link);
        let arguments = [link, chain, size, builder.word(alignment)];
        let address = **runtime::call(&builder, hook, module.pointer_type(), &arguments);
        super::erase_markers(alloca);
        super::replace(alloca, address);
    }
}
