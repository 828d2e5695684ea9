//! The code that asks the fake stack for a frame; `coretrace_abi::variable::frame` has the protocol.

use coretrace_abi::symbols::{ENTER_FRAME, FRAME_CURSORS};
use coretrace_abi::variable::frame::{self, cursors};

use crate::backend::{Backend, runtime};
use crate::ir::{Block, Builder, Inst, Predicate, Value};

pub struct Request {
    pub description: Value,
    pub owner: Value,
    pub class: usize,
    /// Where the function goes on if it must use the real stack.
    pub refused: Block,
}

impl Request {
    /// Ends `head` with the request, and returns the open block in which it was granted, and the frame.
    /// Given a back end that can reach a thread's data, the usual case makes no call.
    pub fn emit(&self, head: Block, backend: Option<&dyn Backend>) -> (Builder, Value) {
        let new_block = || Builder::at_end(head.function().append_block());
        let (head, granted) = (Builder::at_end(head), new_block());
        let Some(thread_data) = backend.and_then(|backend| backend.thread_data()) else {
            let frame = self.call(&head, granted.block());
            return (granted, frame);
        };
        let [unusual, slow, open, within_chunk, free] = [(); 5].map(|()| new_block());

        let offset = head.load(head.module.int_type(64), runtime::data(&head, FRAME_CURSORS));
        ordered(offset);
        let closed = head.word(cursors::CLOSED as u64);
        let is_unusual = head.compare(closed, Predicate::AtLeast, offset);
        head.branch_rarely(is_unusual, unusual.block(), open.block());
        let is_closed = unusual.compare(offset, Predicate::Equal, closed);
        unusual.branch(is_closed, self.refused, slow.block());

        let cursor = thread_data(&open, open.add(offset, open.word(8 * self.class as u64)));
        let last = open.load(open.module.pointer_type(), cursor);
        ordered(last);
        let in_chunk = open.word(frame::chunk_size(self.class) as u64 - 1);
        let room = open.and(open.to_word(last), in_chunk);
        let is_first = open.compare(room, Predicate::Equal, open.word(0));
        open.branch_rarely(is_first, slow.block(), within_chunk.block());

        let step = within_chunk.word((frame::size(self.class) as u64).wrapping_neg());
        let next = within_chunk.advance(last, step);
        let holder = within_chunk.load(within_chunk.module.int_type(64), next);
        // This pairs with the release that ends a function, perhaps on another thread.
        ordered(holder).make_acquire();
        let is_taken = within_chunk.compare(holder, Predicate::Unequal, within_chunk.word(0));
        within_chunk.branch_rarely(is_taken, slow.block(), free.block());

        let description_at = free.advance(next, free.word(8));
        let stores = [
            (next, cursor),
            (next, self.owner),
            (self.owner, next),
            (self.description, description_at),
        ];
        for (value, place) in stores {
            ordered(*free.store(value, place));
        }
        free.jump(granted.block());

        let found = self.call(&slow, granted.block());
        let frame = granted.phi([(next, free.block()), (found, slow.block())]);
        (granted, frame)
    }

    fn call(&self, builder: &Builder, granted: Block) -> Value {
        let pointer = builder.module.pointer_type();
        let arguments = [self.description, self.owner, builder.word(self.class as u64)];
        let frame = **runtime::call(builder, ENTER_FRAME, pointer, &arguments);
        let is_refused = builder.compare(frame, Predicate::Equal, pointer.zero());
        builder.branch_rarely(is_refused, self.refused, granted);
        frame
    }
}

/// Keeps an access in its order for a signal handler, which may take or collect frames at any point.
fn ordered(access: Value) -> Inst {
    let access = access.as_inst().expect("a load or a store");
    access.make_volatile();
    access
}
