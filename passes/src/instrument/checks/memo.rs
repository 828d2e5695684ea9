//! Spares a loop from finding the bounds of the same root again and again.
//!
//! A store or a branch often keeps the load of `v->data` inside a loop, though its value never
//! changes. The loop then remembers the last root with its bounds, and only compares. That is sound
//! because the memo is cleared before the loop, and nothing in the loop kills available checks.

use std::mem::offset_of;

use coretrace_abi::memo::Memo;
use coretrace_abi::symbols::REMEMBER;
use rustc_hash::FxHashMap;

use super::bounds::{Bounds, Extent};
use crate::analysis::address::{Address, Base};
use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::ir::{Block, Builder, Inst, Opcode, Predicate, Value};

/// Bounds on the work for each root.
const LOADS_FOLLOWED: usize = 3;
const USERS_SEARCHED: usize = 32;

/// A function's memos, by the loop's preheader and the address that the root is loaded from.
#[derive(Default)]
pub struct Memos(FxHashMap<(Block, Base, i64), Value>);

/// Whether `root` is loaded from one place throughout a loop, which is not visibly written.
pub fn is_likely_invariant(root: Value, is_in_loop: &impl Fn(Inst) -> bool) -> bool {
    fn is_invariant(value: Value, is_in_loop: &impl Fn(Inst) -> bool, loads: usize) -> bool {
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
                .all(|input| is_invariant(input, is_in_loop, loads - 1))
    }
    is_invariant(root, is_in_loop, LOADS_FOLLOWED)
}

impl Memos {
    /// The bounds of `root`, a load in the loop that comes after `preheader`. `read_in` is the builder's
    /// block, if that is the preheader of an inner loop.
    pub fn recall(
        &mut self,
        builder: &Builder,
        root: Value,
        (preheader, read_in): (Block, Option<Block>),
        cold_blocks: &mut ColdBlocks,
    ) -> Bounds {
        let Address { base, offset, .. } = Address::of(root.operand(0), builder.module);
        let memo = *self.0.entry((preheader, base, offset)).or_insert_with(|| {
            let memo = reserve(preheader);
            Builder::before(preheader.terminator()).fill(memo, 0, size_of::<Memo>() as u64);
            memo
        });
        // The program may never use a root that is poison, but we branch on it.
        let word = builder.freeze(builder.to_word(root));
        let remembered = load(builder, memo, offset_of!(Memo, root));
        let is_new = builder.compare(word, Predicate::Unequal, remembered);
        remember(&cold_blocks.add(is_new).builder, memo, word);
        read(builder, memo, read_in)
    }
}

/// The bounds of a root that does not change in the loop after the builder's block.
pub fn of_invariant(builder: &Builder, root: Value) -> Bounds {
    let memo = reserve(builder.block());
    remember(builder, memo, builder.freeze(builder.to_word(root)));
    read(builder, memo, Some(builder.block()))
}

fn reserve(user: Block) -> Value {
    let start = Builder::at_start(user.function());
    *start.alloca(start.word(size_of::<Memo>() as u64), 8)
}

fn remember(builder: &Builder, memo: Value, root: Value) {
    runtime::query(builder, REMEMBER, builder.module.void_type(), &[memo, root]);
}

fn read(builder: &Builder, memo: Value, read_in: Option<Block>) -> Bounds {
    let [limit, bytes] =
        [offset_of!(Memo, limit), offset_of!(Memo, extent)].map(|at| load(builder, memo, at));
    Bounds { limit: Some(limit), extent: Some(Extent::Remembered { memo, bytes, read_in }) }
}

pub fn field(builder: &Builder, memo: Value, offset: usize) -> Value {
    builder.advance(memo, builder.word(offset as u64))
}

pub fn load(builder: &Builder, memo: Value, offset: usize) -> Value {
    builder.load_unchecked(builder.module.int_type(64), field(builder, memo, offset))
}
