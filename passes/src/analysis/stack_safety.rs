//! Stack safety: finds the variables that are only ever accessed in bounds, and so need no redzones.
//! It serves globals that are private to the file as well as locals.
//!
//! That is sound when every use of the address is in sight: an access at a bounded offset, here or in
//! a callee that is handed the address and treats it the same way. No pointer to the variable then
//! exists that could go astray or outlive it.

use rustc_hash::FxHashMap;

use super::address::Address;
use super::{access, proven, variables};
use crate::ir::{Function, Inst, Module, Opcode, Place, Value};

/// How many calls deep an address is followed.
const DEEPEST: usize = 4;

/// For each parameter that stays in sight, how many bytes from it are accessed.
pub struct StackSafety {
    module: Module,
    parameters: FxHashMap<Value, u64>,
}

impl StackSafety {
    /// Analyses the parameters of `trusted`, the checked functions whose bodies here are those that
    /// will run.
    pub fn of(module: Module, trusted: &[Function]) -> StackSafety {
        let mut safety = StackSafety { module, parameters: FxHashMap::default() };
        let mut unknown: Vec<Value> = (trusted.iter())
            .flat_map(|&function| {
                (0..function.parameter_count()).map(move |n| function.parameter(n))
            })
            .filter(|parameter| parameter.ty().is_flat_pointer())
            .collect();
        for _ in 0..DEEPEST {
            let count = unknown.len();
            unknown.retain(|&parameter| {
                let extent = safety.accessed_extent(parameter);
                safety.parameters.extend(extent.map(|extent| (parameter, extent)));
                extent.is_none()
            });
            if unknown.len() == count {
                break;
            }
        }
        safety
    }

    pub fn is_self_contained(&self, variable: Value, size: u64) -> bool {
        self.accessed_extent(variable).is_some_and(|extent| extent <= size)
    }

    /// How many bytes from `root` are accessed, unless some use of it is out of sight.
    fn accessed_extent(&self, root: Value) -> Option<u64> {
        variables::uses(root).into_iter().try_fold(0, |extent, (user, pointer)| {
            let inst = user.as_inst()?;
            if inst.opcode() == Opcode::Compare || variables::marker(user).is_some() {
                return Some(extent);
            }
            let address =
                Some(Address::of(pointer, self.module)).filter(|a| a.base.root == root)?;
            let end = proven::furthest_end(&address, self.bytes_used(inst, pointer)?, self.module)?;
            Some(extent.max(end))
        })
    }

    /// How many bytes `inst` touches from the pointer, if all that it does is access it or lend it.
    fn bytes_used(&self, inst: Inst, pointer: Value) -> Option<u64> {
        let accesses = access::of(inst).into_iter().filter(|access| access.pointer == pointer);
        let sizes: Vec<u64> = accesses
            .filter_map(|a| a.extent.fixed_size())
            .chain(self.lent(inst, pointer))
            .collect();
        let mentions = inst.operands().filter(|&operand| operand == pointer).count();
        sizes.iter().copied().max().filter(|_| sizes.len() == mentions)
    }

    fn lent(&self, inst: Inst, pointer: Value) -> Vec<u64> {
        let Some((call, callee)) = inst.as_call().and_then(|call| Some((call, call.callee()?)))
        else {
            return Vec::new();
        };
        let is_lent = |&n: &u32| {
            call.signature() == callee.signature()
                && call.operand(n) == pointer
                && !call.attributes(Place::Parameter(n)).has("byval")
        };
        let positions = (0..callee.parameter_count()).filter(is_lent);
        positions.filter_map(|n| self.parameters.get(&callee.parameter(n)).copied()).collect()
    }
}
