//! Chooses the locals that move into a frame with redzones. The others cannot be misused, and stay
//! where they are.

use coretrace_abi::variable::frame;
use rustc_hash::FxHashSet;

use super::proven::variable_size;
use super::scope::Scopes;
use super::stack_safety::StackSafety;
use super::variables::Marker;
use crate::ir::{Declaration, Function, Inst, Opcode, Value};

pub struct Local {
    pub alloca: Inst,
    /// Zero for a dynamic `alloca`.
    pub size: u64,
    /// The instructions that open and close its scope, if a use outside it must be caught.
    pub markers: Vec<(Marker, Inst)>,
    /// Where its scope is first opened.
    pub start: Option<Inst>,
}

#[derive(Default)]
pub struct Locals {
    pub fixed: Vec<Local>,
    pub dynamic: Vec<Local>,
    /// The instructions that open and close the scopes of private locals.
    pub private_markers: Vec<Inst>,
    private: FxHashSet<Value>,
    maybe_out_of_scope: FxHashSet<Value>,
}

impl Locals {
    /// A local that `needs_name` moves in any case, so that the runtime knows it.
    pub fn of(
        function: Function,
        safety: &StackSafety,
        scopes: &Scopes,
        needs_name: &dyn Fn(Inst) -> bool,
    ) -> Locals {
        let mut locals = Locals::default();
        let module = function.module();
        for alloca in function
            .instructions()
            .filter(|inst| inst.opcode() == Opcode::Alloca && !inst.is_swift_error())
        {
            if alloca.allocated_type().is_scalable() {
                continue;
            }
            let fixed_size =
                variable_size(*alloca, module).filter(|_| alloca.block() == function.entry());
            let Some(size) = fixed_size else {
                locals.dynamic.push(Local { alloca, size: 0, markers: Vec::new(), start: None });
                continue;
            };
            let mut markers = scopes.markers(alloca);
            let start = markers.iter().find(|it| it.0 == Marker::Start).map(|it| it.1);
            if scopes.may_be_used_outside(alloca) {
                locals.maybe_out_of_scope.insert(*alloca);
            } else if safety.is_self_contained(*alloca, size) {
                locals.private_markers.extend(markers.drain(..).map(|(_, marker)| marker));
                locals.private.insert(*alloca);
                if !needs_name(alloca) {
                    continue;
                }
            }
            if frame::class(size).is_some() {
                locals.fixed.push(Local { alloca, size, markers, start });
            }
        }
        locals
    }

    /// Whether no pointer but those derived in place can lead to this local.
    pub fn is_private(&self, root: Value) -> bool {
        self.private.contains(&root)
    }

    pub fn may_be_out_of_scope(&self, root: Value) -> bool {
        self.maybe_out_of_scope.contains(&root)
    }
}

impl Local {
    /// Without full debug information, the scope's first marker still has the line and function.
    pub fn declaration(&self) -> Declaration {
        let function = self.alloca.block().function();
        let location = self.start.unwrap_or(self.alloca).location().filter(|at| at.line() > 0);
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
