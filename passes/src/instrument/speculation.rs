//! Stops the optimizer from running a load that the program would have skipped.
//!
//! LLVM takes `dereferenceable` to hold for a whole function, even past a `delete`. Most of its
//! passes leave loads alone in `sanitize_address` functions, but some, such as the one that turns
//! a load of `c ? p : q` into two loads, ask only whether the pointers are dereferenceable.

use crate::ir::{Attributes, Module, Place};

pub fn forbid(module: Module) {
    for function in module.functions().filter(|function| !function.is_intrinsic()) {
        forget_dereferenceable(function.parameter_count(), |place| function.attributes(place));
        for call in function.calls() {
            forget_dereferenceable(call.argument_count(), |place| call.attributes(place));
        }
    }
}

fn forget_dereferenceable(parameters: u32, at: impl Fn(Place) -> Attributes) {
    for place in (0..parameters).map(Place::Parameter).chain([Place::Result]) {
        at(place).remove("dereferenceable");
        at(place).remove("dereferenceable_or_null");
    }
    // LLVM would infer the result's dereferenceable bytes from it.
    at(Place::Function).remove("allocsize");
}
