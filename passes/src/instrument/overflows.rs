//! Keeps an access that is certainly out of bounds through optimization.
//!
//! The optimizer may delete such an access, and all that leads to it. So its object is hidden behind a
//! call that the optimizer cannot see through, and is shown again before the checks go in. Nothing is
//! reported here: the access gets the usual check, and vanishes with its block if that is dead.

use crate::analysis::libc_calls::Library;
use crate::analysis::overflows::{self, Overflow};
use crate::ir::{Builder, Function, Module, Place, Type, Value};

/// `ptr (ptr)`: returns its argument.
const BARRIER: &str = "coretrace.barrier";

pub fn hide(function: Function, library: &Library) {
    if function.has("optnone") {
        return;
    }
    for Overflow { inst, pointer, mut address } in overflows::find(function, library) {
        let builder = Builder::before(inst);
        // The program's own address computation promises to stay in bounds, so it is done anew.
        address.base.root = barrier(&builder, address.base.root);
        let hidden = address.base.build(&builder, address.offset);
        for (index, _) in (0..).zip(inst.operands()).filter(|&(_, operand)| operand == pointer) {
            inst.set_operand(index, hidden);
        }
        inst.make_volatile();
        let call = library.recognize(inst).map(|libc| libc.call);
        call.inspect(|call| call.attributes(Place::Function).add("nobuiltin"));
        // A barrier on either side keeps it from merging with a like access, and losing its line.
        if let Some(next) =
            inst.next().filter(|_| !inst.as_call().is_some_and(|c| c.is_must_tail()))
        {
            barrier(&Builder::before(next), address.base.root);
        }
    }
}

/// Removes the barriers. Call this once the optimizer is done.
pub fn reveal(module: Module) {
    let Some(barrier) = module.functions().find(|it| it.name() == BARRIER) else { return };
    for call in barrier.users().filter_map(|user| user.as_call()).collect::<Vec<_>>() {
        call.replace_uses_with(call.operand(0));
        call.erase();
    }
}

fn barrier(builder: &Builder, pointer: Value) -> Value {
    let ty = builder.module.pointer_type();
    let function = builder.module.function(BARRIER, Type::function(ty, &[ty]));
    function.attributes(Place::Function).add("nounwind");
    let call = builder.call(function, &[pointer]);
    call.attributes(Place::Function).add("nomerge");
    **call
}
