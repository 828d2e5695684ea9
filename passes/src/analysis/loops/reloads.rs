//! Finds the loads that stay in a loop only because one of its stores might change their bytes.
//!
//! In `v->data[i] = c`, with bytes or without type-based aliasing, that is `v->data`. Such a load is
//! made once more before the loop, and the stores' addresses are predicted as if it never changed. If
//! those addresses then miss its bytes, it never does change, by induction over the stores.
//!
//! The early load must not fault where the program would not, so the first iteration has to be certain
//! to make it, and at that very address. Nor may its fault come before the report of an earlier access,
//! so its memory is known to be there, or the accesses before it are made early too, in their order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::induction::{self, Induction, Linear};
use crate::analysis::access::{self, Access, Effect, Extent};
use crate::analysis::address::{Address, Base};
use crate::ir::{Block, Flow, Inst, Opcode, Value};

/// Adds the loads that can be assumed invariant. Fails if the loop might write other than through
/// plain stores, or might never return.
pub fn assume(mut induction: Induction, flow: &Flow) -> Option<Induction> {
    let body = induction.body.clone();
    let is_understood = |inst: Inst| {
        access::effect(inst) == Effect::None
            && (inst.opcode() == Opcode::Store && !access::of(inst).is_empty() || !inst.may_write())
    };
    if !body.instructions().all(is_understood) {
        return None;
    }
    let stores: Vec<Access> =
        body.instructions().filter(|i| i.opcode() == Opcode::Store).flat_map(access::of).collect();
    let is_certain =
        |block| body.exiting().chain([body.latch]).all(|end| flow.dominates(block, end));
    let mut certain: Vec<_> = body.blocks.iter().copied().filter(|&b| is_certain(b)).collect();
    certain.sort_by(|&a, &b| flow.dominates(b, a).cmp(&flow.dominates(a, b)));

    // This knows only the loads that precede every store, whose first values are certain.
    let mut before_stores = induction.clone();
    let mut firsts = FxHashMap::default();
    let mut order = Order::default();
    for inst in certain.into_iter().flat_map(|block| block.instructions()) {
        order.note_possible_store(inst, body.header());
        let accesses = access::of(inst);
        order.is_lost |= inst.block() != body.header() || accesses.len() > 1;
        let [load] = accesses[..] else { continue };
        let address = canonical(&load, &induction);
        if inst.opcode() != Opcode::Load || inst.is_atomic() || induction::width(*inst).is_none() {
            order.left_in_loop.insert(address.base);
            continue;
        }
        let key = (address.base.clone(), address.offset, inst.ty());
        let is_invariant =
            |linear: Linear| linear.values().all(|term| before_stores.is_invariant(term));
        if !firsts.contains_key(&key)
            && Linear::of_address(&address).is_some_and(is_invariant)
            && !stores.iter().any(|store| visibly_overlap(&load, store, &induction))
            && let Some(EarlyLoad { after }) =
                order.admit(inst, &address, is_mapped(&address, body.header(), flow))
        {
            induction.early_after.extend(after.map(|earlier| (inst, earlier)));
            firsts.insert(key.clone(), inst);
            before_stores.reloaded.extend((!order.may_have_stored).then_some((*inst, inst)));
        }
        match firsts.get(&key) {
            Some(&first) => _ = induction.reloaded.insert(*inst, first),
            None => _ = order.left_in_loop.insert(address.base),
        }
    }
    Some(induction)
}

/// What an iteration has accessed so far.
#[derive(Default)]
struct Order {
    /// Whether accesses that the walk does not see may have run already.
    is_lost: bool,
    may_have_stored: bool,
    left_in_loop: FxHashSet<Base>,
    last_early: Option<Inst>,
    early_through: FxHashMap<Base, Inst>,
}

/// The place of a load among those that are made in the preheader.
struct EarlyLoad {
    /// The load that must be made before this one, if any.
    after: Option<Inst>,
}

impl Order {
    /// Past the header, a store in a block that the walk skips may have run.
    fn note_possible_store(&mut self, inst: Inst, header: Block) {
        self.may_have_stored |= inst.opcode() == Opcode::Store || inst.block() != header;
    }

    /// Gives the load its place in the preheader, unless it cannot safely be made that early.
    fn admit(&mut self, load: Inst, address: &Address, is_mapped: bool) -> Option<EarlyLoad> {
        let base = &address.base;
        let is_next = !self.is_lost && self.left_in_loop.iter().all(|other| other == base);
        let after = match self.early_through.get(base) {
            _ if is_next => self.last_early,
            _ if is_mapped => None,
            neighbour => Some(*neighbour?),
        };
        self.last_early = Some(load);
        self.early_through.entry(base.clone()).or_insert(load);
        Some(EarlyLoad { after })
    }
}

/// Whether the address is a field of something that was accessed before the loop, or has to exist.
fn is_mapped(address: &Address, header: Block, flow: &Flow) -> bool {
    const USERS_SEARCHED: usize = 32;
    let (root, function) = (address.base.root, header.function());
    let is_earlier_access = |user: Value| {
        user.as_inst().is_some_and(|inst| {
            inst.opcode() == Opcode::Load
                && inst.block() != header
                && inst.block().function() == function
                && flow.dominates(inst.block(), header)
        })
    };
    let users = |value: Value| value.users().take(USERS_SEARCHED);
    let was_read = || {
        let fields = users(root).filter(|user| user.opcode() == Opcode::Gep);
        fields.chain([root]).flat_map(users).any(is_earlier_access)
    };
    address.base.terms.is_empty()
        && (root.opcode() == Opcode::Alloca
            || root.as_global().is_some()
            || !root.is_constant_data() && was_read())
}

/// The address, with one load standing for all that give the same.
pub fn canonical(access: &Access, induction: &Induction) -> Address {
    let mut address = Address::of(access.pointer, access.inst.module());
    let base = &mut address.base;
    for input in base.terms.iter_mut().map(|(index, _)| index).chain([&mut base.root]) {
        *input = induction.reloaded.get(input).map_or(*input, |first| **first);
    }
    address
}

fn visibly_overlap(a: &Access, b: &Access, induction: &Induction) -> bool {
    let (Extent::Short(a_size), Extent::Short(b_size)) = (a.extent, b.extent) else { return false };
    let (a, b) = (canonical(a, induction), canonical(b, induction));
    let ahead = i128::from(a.offset) - i128::from(b.offset);
    a.base == b.base && -i128::from(a_size) < ahead && ahead < b_size.into()
}
