//! Cold blocks: the code that runs when a fast path fails.
//!
//! They are written beside the function and joined to it only at the end, so that the blocks and
//! dominators stay as they were while the checks are planned.

use crate::ir::{Block, Builder, Function, Inst, Predicate, Value};

struct Fork {
    condition: Inst,
    entry: Block,
    /// The last block of the cold code, which has no terminator yet.
    exit: Block,
    /// Blocks that go on to the next one only under a condition.
    early_exits: Vec<(Block, Value, Block)>,
    /// See [`ColdBlock::override_with`].
    result: Option<(Inst, Value)>,
}

pub struct ColdBlocks {
    function: Function,
    forks: Vec<Fork>,
}

pub struct ColdBlock<'a> {
    pub builder: Builder,
    fork: &'a mut Fork,
}

impl ColdBlocks {
    pub fn new(function: Function) -> Self {
        ColdBlocks { function, forks: Vec::new() }
    }

    /// Starts code that will run right after `condition`, a new instruction, if that is true.
    pub fn add(&mut self, condition: Value) -> ColdBlock<'_> {
        let condition = condition.as_inst().expect("a condition that is not constant");
        let entry = self.function.append_block();
        let builder = Builder::at_end(entry);
        builder.set_location(condition.location());
        self.forks.push(Fork {
            condition,
            entry,
            exit: entry,
            early_exits: Vec::new(),
            result: None,
        });
        ColdBlock { builder, fork: self.forks.last_mut().expect("just pushed") }
    }

    /// Splits the function's blocks after each condition, and adds the branches.
    pub fn connect(self) {
        if !self.forks.is_empty() {
            self.function.gather_static_allocas();
        }
        // Last first, so that each split moves only the instructions up to the previous one.
        for Fork { condition, entry, exit, early_exits, result } in self.forks.into_iter().rev() {
            let head = condition.block();
            let rest = condition.next().expect("a terminator follows").split_block_before();
            head.terminator().erase();
            let end_of = |block| {
                let builder = Builder::at_end(block);
                builder.set_location(condition.location());
                builder
            };
            end_of(head).branch_rarely(*condition, entry, rest);
            for &(block, failed, next) in &early_exits {
                end_of(block).branch_rarely(failed, next, rest);
            }
            end_of(exit).jump(rest);
            if let Some((placeholder, value)) = result {
                let first = rest.instructions().next().expect("a terminator");
                let phi = Builder::before(first).empty_phi(value.ty());
                for block in early_exits.iter().map(|exit| exit.0).chain([head]) {
                    phi.add_incoming(placeholder.operand(0), block);
                }
                phi.add_incoming(value, exit);
                placeholder.replace_uses_with(*phi);
                placeholder.erase();
            }
        }
    }
}

impl ColdBlock<'_> {
    /// Where the cold code runs to its end, `placeholder` stands for `value`. It is a `freeze` just after
    /// the condition, and otherwise stands for its operand.
    pub fn override_with(self, placeholder: Inst, value: Value) {
        self.fork.result = Some((placeholder, value));
    }

    /// Adds a loop over the words from `first` to `last`, both included. Returns a builder in its body,
    /// and the word. The cold code goes on after the loop.
    pub fn count(&mut self, first: Value, last: Value) -> (Builder, Value) {
        let (before, function) = (self.fork.exit, self.fork.exit.function());
        let (body, after) = (function.append_block(), function.append_block());
        self.builder.jump(body);
        let builder = Builder::at_end(body);
        builder.set_location(self.builder.location());
        let word = builder.empty_phi(first.ty());
        let next = builder.add(*word, builder.word(1));
        builder.branch(builder.compare(*word, Predicate::Equal, last), after, body);
        word.add_incoming(first, before);
        word.add_incoming(next, body);
        self.fork.exit = after;
        self.builder = Builder::at_end(after);
        self.builder.set_location(builder.location());
        (Builder::before(next.as_inst().expect("a sum with a phi")), *word)
    }

    /// Returns to the program here, unless `failed` is true. The new builder has no source location.
    pub fn continue_if(&mut self, failed: Value) {
        let next = self.fork.exit.function().append_block();
        self.fork.early_exits.push((self.fork.exit, failed, next));
        self.fork.exit = next;
        self.builder = Builder::at_end(next);
    }
}
