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

    /// The headers of the loops that hold no other.
    pub fn innermost_loops(&self) -> Vec<Block> {
        let mut headers = Vec::new();
        llvm!(bridge::ct_innermost_loops(self.raw, &mut headers, push));
        headers.into_iter().map(Block).collect()
    }

    /// The blocks of the innermost loop around a block, with its header first.
    pub fn loop_blocks(&self, header: Block) -> Vec<Block> {
        assert!(self.before_loop(header).is_some());
        let mut blocks = Vec::new();
        llvm!(bridge::ct_loop_blocks(self.raw, header.0, &mut blocks, push));
        blocks.into_iter().map(Block).collect()
    }

    /// Has each of these loops entered from a block of its own, where that can be done. The flow stays
    /// valid.
    pub fn add_preheaders(&self, headers: &[Block]) {
        for &header in headers {
            assert!(self.before_loop(header).is_some());
            llvm!(bridge::ct_loop_entry(self.raw, header.0));
        }
    }

    /// Has each loop entered from one block, and its values leave it through phis. Returns the header
    /// and that block of those for which it can be done. The flow stays valid.
    pub fn isolate_loops(&self, headers: &[Block]) -> Vec<(Block, Block)> {
        let with_entry = |&header: &Block| {
            assert!(self.before_loop(header).is_some());
            let entry = llvm!(bridge::ct_loop_entry(self.raw, header.0));
            (!entry.is_null()).then_some((header, Block(entry)))
        };
        // All entries first: one may lie on the way out of another loop, and would come with no phi.
        let loops: Vec<_> = headers.iter().filter_map(with_entry).collect();
        loops.iter().for_each(|(header, _)| llvm!(bridge::ct_close_loop(self.raw, header.0)));
        loops
    }

    /// For each loop around `block`, innermost first, the last block that always runs before it.
    pub fn before_loops(&self, block: Block) -> impl Iterator<Item = Block> {
        // That block may itself end a loop, so a row of loops would make a chain as long as itself.
        const MOST: usize = 8;
        std::iter::successors(self.before_loop(block), |&inner| self.before_loop(inner)).take(MOST)
    }

    /// The last block that always runs before the innermost loop around `block`.
    fn before_loop(&self, block: Block) -> Option<Block> {
        let found = llvm!(bridge::ct_before_loop(self.raw, block.0));
        (!found.is_null()).then_some(Block(found))
    }
}

impl Block {
    /// Copies an isolated loop that is entered from `old_entry`. `new_entry` must then branch to it.
    pub fn copy_loop(blocks: &[Block], old_entry: Block, new_entry: Block) -> Vec<Block> {
        let mut copies = blocks.to_vec();
        let list = copies.as_mut_ptr().cast();
        llvm!(bridge::ct_copy_loop(list, copies.len(), old_entry.0, new_entry.0));
        copies
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        llvm!(bridge::ct_flow_delete(self.raw));
    }
}
