//! Which functions of a unit call which.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::flow;
use crate::tree::{Callee, ExprKind, Function, SymbolId, Unit};

/// For each of the unit's functions, by their indexes, those that it calls and its lambdas.
#[derive(Serialize, Deserialize)]
pub struct Calls(Vec<Vec<usize>>);

impl Calls {
    pub fn of(unit: &Unit) -> Calls {
        let indexes: FxHashMap<_, _> =
            unit.functions.iter().map(|function| function.symbol().id).zip(0..).collect();
        let callees = |function: &Rc<Function>| {
            let mut callees = Vec::new();
            function.body.each_expression(&mut |expression, _| {
                let callee = match &expression.kind {
                    ExprKind::Call(call) => call.callee.as_ref(),
                    ExprKind::Lambda(lambda) => Some(&lambda.function.declaration),
                    _ => None,
                };
                callees.extend(callee.and_then(|callee| indexes.get(&callee.symbol.id)));
            });
            callees.sort_unstable();
            callees.dedup();
            callees
        };
        Calls(unit.functions.iter().map(callees).collect())
    }

    pub fn callees(&self, function: usize) -> &[usize] {
        &self.0[function]
    }

    /// Returns `roots` and all that they reach. Outside recursions, callees come before callers.
    pub fn reach(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.0.len()]);
        roots.into_iter().for_each(|root| self.visit(root, &mut seen, &mut order));
        order
    }

    fn visit(&self, function: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[function], true) {
            self.0[function].iter().for_each(|&callee| self.visit(callee, seen, order));
            order.push(function);
        }
    }

    /// Finds the helpers, such as `die`, that never return though they are not declared so. `fatal`
    /// has the functions of other units that are known not to.
    pub fn mark_fatal(&self, unit: &Unit, mut fatal: FxHashSet<SymbolId>) {
        let functions = self.reach(0..self.0.len()).into_iter().map(|index| &unit.functions[index]);
        // A function has one `Callee` for each of its declarations.
        let mark_calls = |function: &Function, fatal: &FxHashSet<SymbolId>| {
            if !fatal.is_empty() {
                each_direct_callee(function, |callee| {
                    if fatal.contains(&callee.symbol.id) {
                        callee.is_noreturn.set(true);
                    }
                });
            }
        };
        for function in functions.clone() {
            mark_calls(function, &fatal);
            if !function.declaration.is_virtual && flow::never_returns(function) {
                function.declaration.is_noreturn.set(true);
                fatal.insert(function.symbol().id);
            }
        }
        // In a recursion, some callers came first.
        functions.for_each(|function| mark_calls(function, &fatal));
    }
}

/// Visits the callee of each call that is sure to reach it.
pub fn each_direct_callee<'tree>(function: &'tree Function, mut visit: impl FnMut(&'tree Callee)) {
    function.body.each_expression(&mut |expression, _| {
        let callee = expression.call().and_then(|call| call.callee.as_deref());
        callee.filter(|callee| !callee.is_virtual).map(&mut visit);
    });
}
