//! Finds the locals that may be accessed in place, or by a callee, while out of scope.
//!
//! For all others, an access proven in bounds needs no check. The proof walks back from each access,
//! and must meet the start of the scope on every path before it meets an end or the function's entry.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::access;
use super::address::Address;
use super::variables::{self, Marker};
use crate::ir::{Block, Function, Inst, Opcode, Value};

#[derive(Default)]
struct History {
    markers: Vec<(Marker, Inst)>,
    /// The last marker in each block that has any.
    leaves: FxHashMap<Block, Marker>,
    /// Blocks with an access that no marker in the same block precedes.
    needs_on_entry: Vec<Block>,
    is_used_after_end: bool,
}

#[derive(Default)]
pub struct Scopes {
    histories: FxHashMap<Value, History>,
    predecessors: FxHashMap<Block, Vec<Block>>,
    steps_taken: Cell<usize>,
}

/// Many locals with long scopes would take quadratic time. Once a function's walks have taken this many
/// steps, a walk that is not short assumes the worst.
const STEPS_IN_ALL: usize = 1 << 17;
const SHORT_WALK: usize = 64;

/// A callee may access whatever it is handed.
fn pointers_used(inst: Inst) -> Vec<Value> {
    if inst.as_call().and_then(|call| call.callee()).is_some_and(|callee| callee.is_defined()) {
        return inst.operands().filter(|operand| operand.ty().is_pointer()).collect();
    }
    access::of(inst).into_iter().map(|access| access.pointer).collect()
}

impl Scopes {
    pub fn of(function: Function) -> Scopes {
        let (module, mut scopes) = (function.module(), Scopes::default());
        for block in function.blocks() {
            block
                .successors()
                .for_each(|next| scopes.predecessors.entry(next).or_default().push(block));
            for inst in block.instructions() {
                if let Some((marker, call)) = variables::marker(*inst) {
                    let target = call.operand(call.argument_count() - 1);
                    // A marker on a choice of variables makes every scope uncertain, so none is kept.
                    if target.opcode() != Opcode::Alloca {
                        return Scopes::default();
                    }
                    let history = scopes.histories.entry(target).or_default();
                    history.markers.push((marker, inst));
                    history.leaves.insert(block, marker);
                }
                let roots =
                    pointers_used(inst).into_iter().map(|p| Address::of(p, module).base.root);
                for root in roots.filter(|root| root.opcode() == Opcode::Alloca) {
                    let history = scopes.histories.entry(root).or_default();
                    match history.leaves.get(&block) {
                        Some(marker) => history.is_used_after_end |= *marker == Marker::End,
                        None => history.needs_on_entry.push(block),
                    }
                }
            }
        }
        // With ends alone, a variable is in scope from the function's entry.
        scopes
            .histories
            .retain(|_, history| history.markers.iter().any(|(m, _)| *m == Marker::Start));
        scopes
    }

    pub fn markers(&self, alloca: Inst) -> Vec<(Marker, Inst)> {
        self.histories.get(&alloca).map(|history| history.markers.clone()).unwrap_or_default()
    }

    pub fn may_be_used_outside(&self, alloca: Inst) -> bool {
        let Some(history) = self.histories.get(&alloca) else { return false };
        let (mut pending, mut seen) = (history.needs_on_entry.clone(), FxHashSet::default());
        while let Some(block) = pending.pop() {
            if !seen.insert(block) {
                continue;
            }
            self.steps_taken.set(self.steps_taken.get() + 1);
            if seen.len() > SHORT_WALK && self.steps_taken.get() > STEPS_IN_ALL {
                return true;
            }
            let Some(predecessors) = self.predecessors.get(&block) else { return true };
            for predecessor in predecessors {
                match history.leaves.get(predecessor) {
                    Some(Marker::Start) => {}
                    Some(Marker::End) => return true,
                    None => pending.push(*predecessor),
                }
            }
        }
        history.is_used_after_end
    }
}
