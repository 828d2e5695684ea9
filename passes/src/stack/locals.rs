//! Chooses the locals that move. The others cannot be misused, and stay where they are.

use coretrace_abi::variable::frame;
use rustc_hash::FxHashSet;

use super::scope::Scopes;
use crate::checks::proven::variable_size;
use crate::ir::{Builder, Declaration, Function, Inst, Opcode, Place, Value};
use crate::reach::Reaches;
use crate::selection::UNCHECKED_INSTRUCTION;
use crate::variables::Marker;

pub struct Local {
    pub alloca: Inst,
    /// Zero for a dynamic `alloca`.
    pub size: u64,
    /// The instructions that open and close its scope. With none, it lives as long as the call.
    pub markers: Vec<(Marker, Inst)>,
}

#[derive(Default)]
pub struct Locals {
    pub(super) fixed: Vec<Local>,
    pub(super) dynamic: Vec<Local>,
    private: FxHashSet<Value>,
    doubtful: FxHashSet<Value>,
}

impl Locals {
    pub fn of(function: Function, reaches: &Reaches) -> Locals {
        let mut locals = Locals::default();
        // A coroutine that is not yet split may resume on another stack, with its locals moved.
        if function.has("presplitcoroutine") {
            return locals;
        }
        copy_escaping_arguments(function, reaches);
        let (module, scopes) = (function.module(), Scopes::of(function));
        for alloca in function
            .instructions()
            .filter(|inst| inst.opcode() == Opcode::Alloca && !inst.is_swift_error())
        {
            let fixed_size =
                variable_size(*alloca, module).filter(|_| alloca.block() == function.entry());
            let Some(size) = fixed_size else {
                locals.dynamic.push(Local { alloca, size: 0, markers: Vec::new() });
                continue;
            };
            if scopes.may_be_used_outside(alloca) {
                locals.doubtful.insert(*alloca);
            } else if reaches.is_self_contained(*alloca, size) {
                // Its scope is nothing to the checks of other memory.
                for (_, marker) in scopes.markers(alloca) {
                    marker.set_metadata(UNCHECKED_INSTRUCTION, &[]);
                }
                locals.private.insert(*alloca);
                continue;
            }
            if frame::class(size).is_some() {
                locals.fixed.push(Local { alloca, size, markers: scopes.markers(alloca) });
            }
        }
        locals
    }

    /// Whether no pointer but those derived in place can lead to this local.
    pub fn is_private(&self, root: Value) -> bool {
        self.private.contains(&root)
    }

    pub fn may_be_out_of_scope(&self, root: Value) -> bool {
        self.doubtful.contains(&root)
    }
}

/// A struct passed by value lies in the caller's frame, where it can have no redzones.
fn copy_escaping_arguments(function: Function, reaches: &Reaches) {
    let module = function.module();
    for index in 0..function.parameter_count() {
        let attributes = function.attributes(Place::Parameter(index));
        let (argument, Some(ty)) = (function.parameter(index), attributes.ty("byval")) else {
            continue;
        };
        let size = module.size_of(ty);
        if !reaches.is_self_contained(argument, size) {
            // `tail` promised that a call uses no `alloca`, and did not count the argument as one.
            function.calls().for_each(|call| call.keep_caller_frame());
            let builder = Builder::at_start(function);
            let copy = builder.alloca(builder.word(size), attributes.number("align").unwrap_or(8));
            argument.replace_uses_with(*copy);
            builder.copy(*copy, argument, size);
        }
    }
}

impl Local {
    /// Without full debug information, the scope's first marker still has the line and function.
    pub fn declaration(&self) -> Declaration {
        let function = self.alloca.block().function();
        let start = self.markers.iter().find(|(marker, _)| *marker == Marker::Start);
        let location =
            start.map_or(self.alloca, |&(_, inst)| inst).location().filter(|at| at.line() > 0);
        let mut found = (self.alloca.declaration())
            .or_else(|| location.map(|location| location.as_declaration()))
            .or_else(|| function.as_declaration())
            .unwrap_or_default();
        if found.function.is_empty() {
            found.function = function.name().to_owned();
        }
        // Clang names an `alloca` after its variable, and the optimizer adds suffixes after a dot.
        let mut parts = self.alloca.name().split('.');
        let name = parts.next().unwrap_or_default();
        let is_made_up =
            name.starts_with("vla") || name == "tmp" || parts.any(|part| part.starts_with("tmp"));
        if found.name.is_empty() && !is_made_up {
            found.name = name.to_owned();
        }
        found
    }
}
