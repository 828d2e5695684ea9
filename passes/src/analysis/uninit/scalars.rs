//! The scalar locals that only their own function's loads and stores can reach. Unoptimized code keeps
//! in them what optimized code has in registers.

use rustc_hash::FxHashMap;

use crate::analysis::variables;
use crate::ir::{Function, Inst, Opcode, Value};

pub struct Scalars {
    stores: FxHashMap<Value, Vec<Inst>>,
}

impl Scalars {
    pub fn of(function: Function) -> Scalars {
        let allocas = function.entry().instructions().filter(|it| it.opcode() == Opcode::Alloca);
        Scalars { stores: allocas.filter_map(|it| Some((*it, stores_to(it)?))).collect() }
    }

    pub fn contains(&self, pointer: Value) -> bool {
        self.stores.contains_key(&pointer)
    }

    pub fn stores_to(&self, scalar: Value) -> &[Inst] {
        &self.stores[&scalar]
    }

    /// The scalar that this value is loaded from.
    pub fn read_by(&self, value: Value) -> Option<Value> {
        (value.opcode() == Opcode::Load).then(|| value.operand(0)).filter(|&it| self.contains(it))
    }
}

fn stores_to(alloca: Inst) -> Option<Vec<Inst>> {
    let ty = alloca.allocated_type();
    (ty.is_scalar() && alloca.operand(0).as_constant() == Some(1)).then_some(())?;
    let mut stores = Vec::new();
    for user in alloca.users() {
        match user.opcode() {
            Opcode::Load if user.ty() == ty => {}
            Opcode::Store if user.operand(0) != *alloca && user.operand(0).ty() == ty => {
                stores.push(user.as_inst()?)
            }
            _ => _ = variables::marker(user)?,
        }
    }
    Some(stores)
}
