//! Private locals: variables whose address goes nowhere, so that all their reads are in sight.

use rustc_hash::FxHashMap;

use super::site::is_posix_memalign;
use crate::analysis::variables;
use crate::ir::{Function, Inst, Opcode, Value};

#[derive(Default)]
pub struct Local {
    pub reads: Vec<Inst>,
    /// Stores that replace all of its contents.
    pub assignments: Vec<Inst>,
    /// The edges of its scope, after which it holds nothing.
    pub markers: Vec<Inst>,
    /// Whether anything else writes to it.
    pub has_other_writes: bool,
}

#[derive(Default)]
pub struct Locals {
    by_alloca: FxHashMap<Value, Local>,
    alloca_by_address: FxHashMap<Value, Value>,
}

impl Locals {
    pub fn of(function: Function) -> Locals {
        let mut locals = Locals::default();
        let allocas = function.entry().instructions().filter(|i| i.opcode() == Opcode::Alloca);
        for alloca in allocas.filter(|alloca| alloca.operand(0).as_constant() == Some(1)) {
            let uses = variables::uses(*alloca);
            if let Some(local) = Local::of(alloca, &uses) {
                locals.by_alloca.insert(*alloca, local);
                locals.alloca_by_address.extend(uses.iter().map(|&(_, at)| (at, *alloca)));
            }
        }
        locals
    }

    pub fn get(&self, alloca: Value) -> Option<&Local> {
        self.by_alloca.get(&alloca)
    }

    /// The `alloca` of the private local that an access at `address` touches.
    pub fn at(&self, address: Value) -> Option<Value> {
        self.alloca_by_address.get(&address).copied()
    }
}

impl Local {
    fn of(alloca: Inst, uses: &[(Value, Value)]) -> Option<Local> {
        let module = alloca.module();
        let size = module.size_of(alloca.allocated_type());
        let mut local = Local::default();
        for &(user, address) in uses {
            let inst = user.as_inst()?;
            match inst.opcode() {
                Opcode::Load => local.reads.push(inst),
                Opcode::Store if inst.operand(0) == address => return None,
                Opcode::Store
                    if address == *alloca && module.store_size_of(inst.operand(0).ty()) == size =>
                {
                    local.assignments.push(inst);
                }
                _ if variables::marker(user).is_some() => local.markers.push(inst),
                _ if only_writes(inst, address) => local.has_other_writes = true,
                _ => return None,
            }
        }
        Some(local)
    }
}

fn only_writes(inst: Inst, address: Value) -> bool {
    let Some(call) = inst.as_call() else { return inst.opcode() == Opcode::Store };
    let fills = ["llvm.memset.", "llvm.memcpy."].iter().any(|f| call.callee_name().starts_with(f));
    (fills || is_posix_memalign(call)) && call.operands().skip(1).all(|other| other != address)
}
