//! What the callers of a function in this file may assume.

use coretrace_abi::allocation::role;
use rustc_hash::FxHashSet;

use super::capture::ArgumentEscape;
use super::fresh;
use super::graph::{EscapeState, Graph};
use super::site::Source;
use crate::ir::{Call, Function, Module};

pub struct Summary {
    pub parameters: Vec<ArgumentEscape>,
    /// Set if the result is always null or a new heap block to which no other pointer is left.
    pub fresh_result: Option<Source>,
}

impl Summary {
    pub fn of(graph: &Graph) -> Option<Summary> {
        let function = graph.function;
        // A naked body reads its arguments unseen, a coroutine's goes on after the call, and the
        // program's own allocator expects its blocks back.
        if function.has("naked")
            || function.has("presplitcoroutine")
            || role(function.name()).is_some()
        {
            return None;
        }
        let escape = |parameter| {
            let may = |state| graph.may(parameter, state);
            if may(EscapeState::Escape) || may(EscapeState::Disposal) {
                ArgumentEscape::Anywhere
            } else if may(EscapeState::Return) {
                ArgumentEscape::Result
            } else {
                ArgumentEscape::Nowhere
            }
        };
        let parameters = (0..function.parameter_count()).map(|n| escape(function.parameter(n)));
        Some(Summary { parameters: parameters.collect(), fresh_result: fresh::result(graph) })
    }
}

/// The body in this module that the call is sure to run, with the arguments that it expects.
pub fn definition_called(call: Call) -> Option<Function> {
    let target = call.target();
    // Clang makes one of a class's two constructors an alias of the other.
    let callee = if target.is_alias() { target.operand(0) } else { target }.as_function()?;
    let is_sure = callee.is_defined()
        && !call.module().may_replace(target)
        && callee.signature() == call.signature();
    is_sure.then_some(callee)
}

/// The defined functions, each after those that it calls. In a cycle some function comes before a
/// callee, and then assumes the worst of it.
pub fn callees_first(module: Module) -> Vec<Function> {
    enum Step {
        Enter(Function),
        Finish(Function),
    }
    let (mut order, mut entered) = (Vec::new(), FxHashSet::default());
    let mut pending: Vec<Step> = module.defined_functions().map(Step::Enter).collect();
    pending.reverse();
    while let Some(step) = pending.pop() {
        match step {
            Step::Enter(function) if entered.insert(function) => {
                pending.push(Step::Finish(function));
                pending.extend(function.calls().filter_map(definition_called).map(Step::Enter));
            }
            Step::Enter(_) => {}
            Step::Finish(function) => order.push(function),
        }
    }
    order
}
