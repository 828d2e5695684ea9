//! The cold code that runs when a filter fails.
//!
//! It is written beside the function and joined to it only at the end, so that the blocks and
//! dominators stay as they were while the checks are planned.

use crate::ir::{Block, Builder, Function, Inst, Opcode, Value};

struct Fork {
    condition: Inst,
    entry: Block,
    /// The detour's last block, which has no terminator yet.
    exit: Block,
    /// Blocks that go on to the next one only under a condition.
    early_exits: Vec<(Block, Value, Block)>,
}

pub struct Detours {
    function: Function,
    forks: Vec<Fork>,
}

pub struct Detour<'a> {
    pub builder: Builder,
    fork: &'a mut Fork,
}

impl Detours {
    pub fn new(function: Function) -> Self {
        Detours { function, forks: Vec::new() }
    }

    /// Starts code that will run right after `condition`, a new instruction, if that is true.
    pub fn add(&mut self, condition: Value) -> Detour<'_> {
        let condition = condition.as_inst().expect("a condition that is not constant");
        let entry = self.function.append_block();
        let builder = Builder::at_end(entry);
        builder.set_location(condition.location());
        self.forks.push(Fork { condition, entry, exit: entry, early_exits: Vec::new() });
        Detour { builder, fork: self.forks.last_mut().expect("just pushed") }
    }

    pub fn connect(self) {
        if !self.forks.is_empty() {
            gather_static_allocas(self.function.entry());
        }
        // Last first, so that each split moves only the instructions up to the previous one.
        for Fork { condition, entry, exit, early_exits } in self.forks.into_iter().rev() {
            let head = condition.block();
            let rest = condition.next().expect("a terminator follows").split_block_before();
            head.terminator().erase();
            let end_of = |block| {
                let builder = Builder::at_end(block);
                builder.set_location(condition.location());
                builder
            };
            end_of(head).branch_rarely(*condition, entry, rest);
            for (block, failed, next) in early_exits {
                end_of(block).branch_rarely(failed, next, rest);
            }
            end_of(exit).jump(rest);
        }
    }
}

/// An `alloca` is part of the fixed frame only while it is in the entry block.
/// Returns the first instruction after them.
pub fn gather_static_allocas(entry: Block) -> Inst {
    let is_static = |i: &Inst| i.opcode() == Opcode::Alloca && i.operand(0).as_constant().is_some();
    let rest: Vec<Inst> = entry.instructions().skip_while(is_static).collect();
    rest.iter().filter(|inst| is_static(inst)).for_each(|alloca| alloca.move_before(rest[0]));
    rest[0]
}

impl Detour<'_> {
    pub fn leave_unless(&mut self, failed: Value) {
        let next = self.fork.exit.function().append_block();
        self.fork.early_exits.push((self.fork.exit, failed, next));
        self.fork.exit = next;
        self.builder = Builder::at_end(next);
    }
}
