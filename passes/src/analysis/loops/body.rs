//! A loop that is small and plain enough to copy.

use rustc_hash::FxHashSet;

use crate::analysis::access::{self, Effect};
use crate::analysis::address::Address;
use crate::analysis::variables;
use crate::ir::{Block, Flow, Inst, Opcode, Value};

/// Bounds the growth of the code, and the work for each loop.
const MOST_INSTRUCTIONS: usize = 800;

#[derive(Clone)]
pub struct Body {
    /// The loop's blocks, with its header first.
    pub blocks: Vec<Block>,
    /// The one block that branches back to the header.
    pub latch: Block,
    members: FxHashSet<Block>,
}

impl Body {
    pub fn of(flow: &Flow, header: Block) -> Option<Body> {
        let blocks = flow.loop_blocks(header);
        let mut latches = blocks.iter().filter(|block| block.successors().any(|to| to == header));
        let (&latch, None) = (latches.next()?, latches.next()) else { return None };
        let body = Body { members: blocks.iter().copied().collect(), blocks, latch };
        let is_plain = body.instructions().nth(MOST_INSTRUCTIONS).is_none()
            && body.instructions().all(|inst| can_be_copied(inst) && !body.leaks_address(inst));
        is_plain.then_some(body)
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn instructions(&self) -> impl Iterator<Item = Inst> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    pub fn contains(&self, block: Block) -> bool {
        self.members.contains(&block)
    }

    pub fn defines(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.contains(inst.block()))
    }

    /// The blocks that can leave the loop.
    pub fn exiting(&self) -> impl Iterator<Item = Block> {
        self.blocks.iter().copied().filter(|block| block.successors().any(|to| !self.contains(to)))
    }

    /// Whether `block` leaves the loop only as a failed assertion does.
    pub fn leaves_only_to_fail(&self, block: Block) -> bool {
        let never_returns = |inst: Inst| inst.as_call().is_some_and(|call| call.has("noreturn"));
        block.successors().all(|to| self.contains(to) || to.instructions().any(never_returns))
    }

    pub fn may_be_cut_short(&self) -> bool {
        let may_not_return = |inst: Inst| {
            inst.as_call().is_some_and(|call| {
                !(call.is_assembly() || call.has("willreturn") && call.has("nounwind"))
            })
        };
        self.exiting().nth(1).is_some() || self.instructions().any(may_not_return)
    }

    /// Whether `inst` makes an address that is used after the loop. An access there would see
    /// a choice of two copies, and lose its provenance.
    fn leaks_address(&self, inst: Inst) -> bool {
        let is_access = |user: Value| user.as_inst().is_some_and(|i| !access::of(i).is_empty());
        inst.opcode() == Opcode::Gep
            && !self.defines(Address::of(*inst, inst.module()).base.root)
            && (inst.users()).any(|user| {
                !self.defines(user) && (user.opcode() == Opcode::Gep || is_access(user))
            })
    }
}

fn can_be_copied(inst: Inst) -> bool {
    use Opcode::*;
    !matches!(inst.opcode(), Alloca | Invoke | CallBr | IndirectBranch)
        && access::effect(inst) != Effect::Kills
        && !inst.as_call().is_some_and(|call| call.has("noduplicate"))
        && (variables::marker(*inst).is_none() || inst.is_unchecked())
}
