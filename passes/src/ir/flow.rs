//! Dominators and loops of one function, valid until its blocks change.

use llvm_sys::prelude::LLVMBasicBlockRef;

use super::{Block, Function, bridge};

pub struct Flow {
    raw: bridge::FlowRef,
    entry: Block,
}

extern "C" fn push(list: &mut Vec<LLVMBasicBlockRef>, block: LLVMBasicBlockRef) {
    list.push(block);
}

impl Flow {
    pub fn new(function: Function) -> Flow {
        Flow { entry: function.entry(), raw: llvm!(bridge::ct_flow_new(function.raw())) }
    }

    /// The reachable blocks in preorder of the dominator tree, each with its depth in that tree.
    pub fn dominator_preorder(&self) -> Vec<(Block, usize)> {
        let (mut order, mut pending) = (Vec::new(), vec![(self.entry, 0)]);
        let mut children = Vec::new();
        while let Some((block, depth)) = pending.pop() {
            order.push((block, depth));
            llvm!(bridge::ct_dominator_children(self.raw, block.0, &mut children, push));
            pending.extend(children.drain(..).map(|child| (Block(child), depth + 1)));
        }
        order
    }

    /// Where paths through `blocks` meet paths that avoid them: their iterated dominance frontier.
    pub fn joins_of(&self, blocks: &[Block]) -> Vec<Block> {
        let (mut joins, list) = (Vec::new(), blocks.as_ptr().cast());
        llvm!(bridge::ct_iterated_frontier(self.raw, list, blocks.len(), &mut joins, push));
        joins.into_iter().map(Block).collect()
    }

    pub fn dominates(&self, a: Block, b: Block) -> bool {
        llvm!(bridge::ct_dominates(self.raw, a.0, b.0))
    }

    /// The last block that always runs before the innermost loop around `block`.
    pub fn before_loop(&self, block: Block) -> Option<Block> {
        let found = llvm!(bridge::ct_before_loop(self.raw, block.0));
        (!found.is_null()).then_some(Block(found))
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        llvm!(bridge::ct_flow_delete(self.raw));
    }
}
