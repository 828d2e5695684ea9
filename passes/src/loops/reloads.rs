//! Finds the loads that stay in a loop only because one of its stores might change their bytes.
//!
//! In `v->data[i] = c`, with bytes or without type-based aliasing, that is `v->data`. Such a load is
//! made once more before the loop, and the stores' addresses are forecast as if it never changed. If
//! those addresses then miss its bytes, it never does change, by induction over the stores.
//!
//! The early load must not fault where the program would not, so the first iteration has to be certain
//! to make it, and at that very address. Nor may its fault come before the report of an earlier access,
//! so its memory is known to be there, or the accesses before it are made early too, in their order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::motion::{self, Linear, Motions};
use crate::checks::access::{self, Access, Effect, Extent};
use crate::checks::address::{Address, Base};
use crate::ir::{Block, Flow, Inst, Opcode, Value};

/// None, if the loop might write anything but through plain stores, or might never return.
pub fn assume(mut motions: Motions, flow: &Flow) -> Option<Motions> {
    let body = motions.body.clone();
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

    // What is fixed by the loads that precede every store, whose first values are beyond doubt.
    let mut before_stores = motions.clone();
    let mut may_have_stored = false;
    let mut firsts = FxHashMap::default();
    let mut order = Order::default();
    for inst in certain.into_iter().flat_map(|block| block.instructions()) {
        may_have_stored |= inst.opcode() == Opcode::Store || inst.block() != body.header();
        let accesses = access::of(inst);
        order.is_lost |= inst.block() != body.header() || accesses.len() > 1;
        let [load] = accesses[..] else { continue };
        let address = canonical(&load, &motions);
        if inst.opcode() != Opcode::Load || inst.is_atomic() || motion::width(*inst).is_none() {
            order.left_in_loop.insert(address.base);
            continue;
        }
        let key = (address.base.clone(), address.offset, inst.ty());
        let is_fixed = |linear: Linear| linear.values().all(|term| before_stores.is_fixed(term));
        if !firsts.contains_key(&key)
            && Linear::of_address(&address).is_some_and(is_fixed)
            && !stores.iter().any(|store| visibly_overlap(&load, store, &motions))
            && let Some(earlier) =
                order.admit(inst, &address, is_mapped(&address, body.header(), flow))
        {
            motions.early_after.extend(earlier.map(|earlier| (inst, earlier)));
            firsts.insert(key.clone(), inst);
            before_stores.reloaded.extend((!may_have_stored).then_some((*inst, inst)));
        }
        match firsts.get(&key) {
            Some(&first) => _ = motions.reloaded.insert(*inst, first),
            None => _ = order.left_in_loop.insert(address.base),
        }
    }
    Some(motions)
}

/// What an iteration has accessed so far.
#[derive(Default)]
struct Order {
    /// Accesses that the walk does not see may have come.
    is_lost: bool,
    left_in_loop: FxHashSet<Base>,
    last_early: Option<Inst>,
    early_through: FxHashMap<Base, Inst>,
}

impl Order {
    /// None, if the load cannot be made early. Otherwise the one to make before it, if any.
    fn admit(&mut self, load: Inst, address: &Address, is_mapped: bool) -> Option<Option<Inst>> {
        let base = &address.base;
        let is_next = !self.is_lost && self.left_in_loop.iter().all(|other| other == base);
        let earlier = match self.early_through.get(base) {
            _ if is_next => self.last_early,
            _ if is_mapped => None,
            neighbour => Some(*neighbour?),
        };
        self.last_early = Some(load);
        self.early_through.entry(base.clone()).or_insert(load);
        Some(earlier)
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
pub fn canonical(access: &Access, motions: &Motions) -> Address {
    let mut address = Address::of(access.pointer, access.inst.module());
    let base = &mut address.base;
    for input in base.terms.iter_mut().map(|(index, _)| index).chain([&mut base.root]) {
        *input = motions.reloaded.get(input).map_or(*input, |first| **first);
    }
    address
}

fn visibly_overlap(a: &Access, b: &Access, motions: &Motions) -> bool {
    let (Extent::Short(a_size), Extent::Short(b_size)) = (a.extent, b.extent) else { return false };
    let (a, b) = (canonical(a, motions), canonical(b, motions));
    let ahead = i128::from(a.offset) - i128::from(b.offset);
    a.base == b.base && -i128::from(a_size) < ahead && ahead < b_size.into()
}
