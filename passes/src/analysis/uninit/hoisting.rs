//! Finds the earliest place from which a use is sure to follow.
//!
//! A test there runs no more often than the use, and reports nothing that the use would not. It leaves
//! the loops that the value does not change in, and the value's address need not be kept for long.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::paths::Guard;
use crate::analysis::access::{self, Effect};
use crate::ir::{Block, Flow, Inst, Opcode, Value};

/// Bounds the dominators that one test moves up through, and the blocks between two of them.
const MOST_BLOCKS: usize = 12;

pub struct Hoister<'a> {
    flow: &'a Flow,
    dominators: FxHashMap<Block, Block>,
    /// How many edges lead to each block, apart from those that close its loop.
    entries: FxHashMap<Block, usize>,
    /// For each instruction, the first in its block from which it is sure to be reached.
    firsts: FxHashMap<Inst, Inst>,
}

impl<'a> Hoister<'a> {
    pub fn new(flow: &'a Flow, preorder: &[(Block, usize)]) -> Self {
        let (mut dominators, mut firsts) = (FxHashMap::default(), FxHashMap::default());
        let (mut entries, mut chain) = (FxHashMap::default(), Vec::new());
        for &(block, depth) in preorder {
            chain.truncate(depth);
            dominators.extend(chain.last().map(|&dominator| (block, dominator)));
            chain.push(block);
            for next in block.successors().filter(|&next| !flow.dominates(next, block)) {
                *entries.entry(next).or_default() += 1;
            }
            let mut first = None;
            for inst in block.instructions() {
                firsts.insert(inst, *first.get_or_insert(inst));
                if matches!(inst.opcode(), Opcode::Phi | Opcode::LandingPad | Opcode::Alloca)
                    || access::effect(inst) != Effect::None
                {
                    first = None;
                }
            }
        }
        Hoister { flow, dominators, entries, firsts }
    }

    /// The instruction before which to test `value` for `user`, and what must also hold there.
    pub fn earliest(&self, value: Value, user: Inst) -> (Inst, Vec<Guard>) {
        let mut position = user;
        for _ in 0..MOST_BLOCKS {
            let (first, block) = (self.firsts[&position], position.block());
            if let Some(own) = value.as_inst().filter(|it| it.block() == block) {
                return (
                    own.next().filter(|_| self.firsts[&own] == first).unwrap_or(first),
                    Vec::new(),
                );
            }
            let Some(&dominator) = self.dominators.get(&block).filter(|_| starts_block(first))
            else {
                return (first, Vec::new());
            };
            if !self.must_lead(dominator, block, &mut (0..MOST_BLOCKS)) {
                let is_only_way_into_loop = self.entries[&block] == 1
                    && self.flow.before_loops(block).next() == Some(dominator);
                return match guards_of_edge(dominator, block).filter(|_| is_only_way_into_loop) {
                    Some(guards) => (dominator.terminator(), guards),
                    None => (first, Vec::new()),
                };
            }
            position = dominator.terminator();
        }
        (position, Vec::new())
    }

    /// A cycle, which might never end, uses up the steps.
    fn must_lead(&self, from: Block, to: Block, steps: &mut Range<usize>) -> bool {
        let passes_on = |next: Block| {
            next == to
                || steps.next().is_some()
                    && starts_block(self.firsts[&next.terminator()])
                    && self.must_lead(next, to, steps)
        };
        from.terminator().as_call().is_none()
            && from.successors().next().is_some()
            && from.successors().all(passes_on)
    }
}

/// Whether only phis come before it.
pub fn starts_block(inst: Inst) -> bool {
    inst.previous().is_none_or(|previous| previous.opcode() == Opcode::Phi)
}

/// All that must hold for one block to go straight to another. A switch or a call does not say.
pub fn guards_of_edge(from: Block, to: Block) -> Option<Vec<Guard>> {
    let last = from.terminator();
    (last.as_call().is_none() && from.successors().any(|next| next == to)).then_some(())?;
    if from.successors().all(|next| next == to) {
        return Some(Vec::new());
    }
    last.as_conditional_branch().map(|(condition, on_true)| vec![(condition, on_true == to)])
}
