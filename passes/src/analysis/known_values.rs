//! What the variables of an unoptimized function hold, where that is plain to see.
//!
//! Only locals that are loaded and stored whole, and whose address goes nowhere, are followed.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::variables;
use crate::ir::{Flow, Function, Inst, Opcode, Value};

/// Bounds the work for each value.
pub const DEEPEST: usize = 8;

pub struct KnownValues {
    function: Function,
    flow: OnceCell<Flow>,
    positions: OnceCell<FxHashMap<Inst, usize>>,
    stores: RefCell<FxHashMap<Value, Rc<[Inst]>>>,
}

impl KnownValues {
    pub fn new(function: Function) -> KnownValues {
        let (flow, positions, stores) = Default::default();
        KnownValues { function, flow, positions, stores }
    }

    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::new(self.function))
    }

    /// Every store to the variable, or none if it is not one that is followed.
    pub fn stores_to(&self, variable: Value) -> Rc<[Inst]> {
        let find = || whole_stores(variable).unwrap_or_default().into();
        self.stores.borrow_mut().entry(variable).or_insert_with(find).clone()
    }

    /// The value that was stored, if `value` is a load of a variable that is set once. That value
    /// dominates the store, which dominates the load, so it can take the load's place.
    pub fn original(&self, value: Value) -> Value {
        let stored = |&load: &Value| {
            let [store] = *self.stores_to(loaded_variable(load)?) else { return None };
            self.always_precedes(store, load.as_inst()?).then(|| store.operand(0))
        };
        std::iter::successors(Some(value), stored).take(DEEPEST).last().unwrap_or(value)
    }

    /// Whether every path to `second` goes through `first`.
    pub fn always_precedes(&self, first: Inst, second: Inst) -> bool {
        if first.block() != second.block() {
            return self.flow().dominates(first.block(), second.block());
        }
        let positions =
            self.positions.get_or_init(|| self.function.instructions().zip(0..).collect());
        positions[&first] < positions[&second]
    }
}

/// The local that `value` is a load of.
pub fn loaded_variable(value: Value) -> Option<Value> {
    let pointer = (value.opcode() == Opcode::Load).then(|| value.operand(0));
    pointer.filter(|pointer| pointer.opcode() == Opcode::Alloca)
}

fn whole_stores(variable: Value) -> Option<Vec<Inst>> {
    let (ty, mut stores) = (variable.as_inst()?.allocated_type(), Vec::new());
    for user in variable.users() {
        let inst = user.as_inst().filter(|inst| !inst.is_volatile())?;
        match inst.opcode() {
            Opcode::Load if inst.ty() == ty => {}
            Opcode::Store if inst.operand(0) != variable && inst.operand(0).ty() == ty => {
                stores.push(inst);
            }
            _ if variables::marker(user).is_some() => {}
            _ => return None,
        }
    }
    Some(stores)
}
