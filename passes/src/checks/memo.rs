//! Spares a loop from finding the bounds of the same root again and again.
//!
//! A store or a branch often keeps the load of `v->data` inside a loop, though its value never
//! changes. The loop then remembers the last root with its bounds, and only compares. That is sound
//! because the memo is cleared before the loop, and nothing in the loop ends cover.

use std::mem::offset_of;

use coretrace_abi::strided_range::Memo;
use coretrace_abi::symbols::REMEMBER;
use rustc_hash::FxHashMap;

use super::address::{Address, Base};
use super::detour::Detours;
use crate::ir::{Block, Builder, Inst, Opcode, Predicate, Value};
use crate::runtime;
use crate::selection::UNCHECKED_INSTRUCTION;

/// Bounds on the work for each root.
const LOADS_FOLLOWED: usize = 3;
const USERS_SEARCHED: usize = 32;

/// By the block before the loop, and the address that the root is loaded from.
#[derive(Default)]
pub struct Memos(FxHashMap<(Block, Base, i64), Value>);

/// Whether `root` is loaded from one place throughout a loop, which is not visibly written.
pub fn is_likely_fixed(root: Value, is_in_loop: &impl Fn(Inst) -> bool) -> bool {
    fn is_fixed(value: Value, is_in_loop: &impl Fn(Inst) -> bool, loads: usize) -> bool {
        let Some(load) = value.as_inst().filter(|&inst| is_in_loop(inst)) else { return true };
        if load.opcode() != Opcode::Load || loads == 0 {
            return false;
        }
        let (place, function) = (load.operand(0), load.block().function());
        let writes_it = |user: Value| {
            user.opcode() == Opcode::Store
                && user.operand(1) == place
                && user
                    .as_inst()
                    .is_some_and(|store| store.block().function() == function && is_in_loop(store))
        };
        !place.is_constant_data()
            && !place.users().take(USERS_SEARCHED).any(writes_it)
            && (Address::of(place, load.module()).base.inputs())
                .all(|input| is_fixed(input, is_in_loop, loads - 1))
    }
    is_fixed(root, is_in_loop, LOADS_FOLLOWED)
}

impl Memos {
    /// The limit and the room of `root`, a load in the loop that comes after `before_loop`.
    pub fn recall(
        &mut self,
        builder: &Builder,
        root: Value,
        before_loop: Block,
        detours: &mut Detours,
    ) -> [Value; 2] {
        let Address { base, offset, .. } = Address::of(root.operand(0), builder.module);
        let memo = *self.0.entry((before_loop, base, offset)).or_insert_with(|| clear(before_loop));
        let load = |offset: usize| {
            let at = builder.advance(memo, builder.word(offset as u64));
            let field = builder.load(builder.module.int_type(64), at);
            field.as_inst().expect("a load").set_metadata(UNCHECKED_INSTRUCTION, &[]);
            field
        };
        // The program may never use a root that is poison, but we branch on it.
        let word = builder.freeze(builder.to_word(root));
        let is_new = builder.compare(word, Predicate::Unequal, load(offset_of!(Memo, root)));
        runtime::query(
            &detours.add(is_new).builder,
            REMEMBER,
            builder.module.void_type(),
            &[memo, word],
        );
        [offset_of!(Memo, limit), offset_of!(Memo, room)].map(load)
    }
}

fn clear(before_loop: Block) -> Value {
    let (start, size) = (Builder::at_start(before_loop.function()), size_of::<Memo>() as u64);
    let memo = *start.alloca(start.word(size), 8);
    Builder::before(before_loop.terminator()).fill(memo, 0, size);
    memo
}
