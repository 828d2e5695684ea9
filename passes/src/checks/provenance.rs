//! Catches the index that jumps every redzone and lands in another live object.
//!
//! When the root of an address is the start of an object, the word before it holds the object's
//! size, and the offset must not exceed that. The address filter covers the bytes from there on. The
//! size is read once for each root, outside loops where possible: it cannot change while the object
//! lives, and a stale one only sends the access to the runtime, which looks again.

use coretrace_abi::allocation;
use coretrace_abi::shadow::{GRANULE_SHIFT, Mark};
use coretrace_abi::symbols::INTERIOR_LIMIT;
use rustc_hash::{FxHashMap, FxHashSet};

use super::address::{Address, Base};
use super::{Context, proven, shadow};
use crate::ir::{Block, Builder, Flow, Inst, Opcode, Predicate, Value};

/// Every object has at least this much redzone before it, where the address filter sees the access.
const REDZONE_BEFORE: i64 = 16;

/// Bounds on the work for each access.
const VALUES_SEARCHED: usize = 24;
const LIMITS_SEARCHED: usize = 4;

pub struct Provenance<'a> {
    flow: &'a Flow,
    is_on: bool,
    sized_globals: &'a FxHashSet<Value>,
    /// For each root, the limits loaded so far and the blocks that they are in.
    limits: FxHashMap<Value, Vec<(Block, Value)>>,
}

impl<'a> Provenance<'a> {
    pub fn new(flow: &'a Flow, context: &Context<'a>) -> Self {
        let &Context { has_provenance: is_on, sized_globals, .. } = context;
        Provenance { flow, is_on, sized_globals, limits: FxHashMap::default() }
    }

    /// The pointer whose object the access must stay in, if there is one.
    pub fn origin(&self, address: &Address) -> Option<Value> {
        let base = &address.base;
        // List macros apply `container_of` to the list's head, and then read the link through a base
        // that lies before it, by chance perhaps at the start of another object.
        let may_be_biased =
            base.terms.is_empty() && address.may_be_field && !is_surely_a_start(base.root);
        let is_known = base.root.ty().is_pointer() && !may_be_biased && !made_from_addresses(base);
        (self.is_on && is_known).then_some(base.root)
    }

    /// The test, if one is needed, that a filter which probes `offset` from the base must add.
    pub fn test_probe(
        &mut self,
        builder: &Builder,
        position: Inst,
        address: &Address,
        offset: i64,
    ) -> Option<Value> {
        let base = &address.base;
        // A filter that starts at the root, or just before it, cannot jump a redzone.
        if base.terms.is_empty() && (-REDZONE_BEFORE..=0).contains(&offset) {
            return None;
        }
        let root = self.origin(address)?;
        Some(self.strays(builder, position, root, base.build_offset(builder, offset)))
    }

    /// Whether `offset` leaves the object that starts at `root`. `builder` is before `position`.
    pub fn strays(
        &mut self,
        builder: &Builder,
        position: Inst,
        root: Value,
        offset: Value,
    ) -> Value {
        builder.compare(offset, Predicate::Above, self.limit(builder, position.block(), root))
    }

    fn limit(&mut self, builder: &Builder, block: Block, root: Value) -> Value {
        let is_ours = root.opcode() == Opcode::Alloca || self.sized_globals.contains(&root);
        if let Some(size) = proven::variable_size(root, builder.module).filter(|_| is_ours) {
            return builder.word(size);
        }
        let known = self.limits.entry(root).or_default();
        let mut recent = known.iter().rev().take(LIMITS_SEARCHED);
        if let Some(&(_, limit)) = recent.find(|&&(holder, _)| self.flow.dominates(holder, block)) {
            return limit;
        }
        let is_ready_in = |block: &Block| {
            root.as_inst().is_none_or(|defined| {
                defined != block.terminator() && self.flow.dominates(defined.block(), *block)
            })
        };
        let outwards = std::iter::successors(Some(block), |&inner| self.flow.before_loop(inner));
        let holder = outwards.skip(1).take_while(is_ready_in).last();
        let limit = match holder {
            Some(outer) => load_limit(&Builder::before(outer.terminator()), root),
            None => load_limit(builder, root),
        };
        known.push((holder.unwrap_or(block), limit));
        limit
    }
}

fn is_surely_a_start(root: Value) -> bool {
    let is_allocation =
        root.as_call().is_some_and(|call| allocation::role(call.callee_name()).is_some());
    is_allocation || root.opcode() == Opcode::Alloca || root.as_global().is_some()
}

pub fn offset(builder: &Builder, pointer: Value, root: Value) -> Value {
    builder.sub(builder.to_word(pointer), builder.to_word(root))
}

/// Has no branch and cannot fault, whatever `root` holds.
fn load_limit(builder: &Builder, root: Value) -> Value {
    let word = builder.module.int_type(64);
    let granule = shadow::granule_of_any(builder, builder.advance(root, builder.word(u64::MAX)));
    let mark = shadow::load_granule(builder, granule);
    let is_start = builder.compare(mark, Predicate::Equal, mark.ty().constant(Mark::Header as u64));
    let header =
        builder.to_pointer(builder.shift_left(granule, builder.word(GRANULE_SHIFT.into())));
    let otherwise = builder.module.declare_global(INTERIOR_LIMIT, word);
    builder.load(word, builder.select(is_start, header, *otherwise))
}

/// Whether an index visibly comes from an address, as in `p[q - p]`, and so may mean to leave `p`.
fn made_from_addresses(base: &Base) -> bool {
    let mut seen: Vec<Value> = base.terms.iter().map(|&(index, _)| index).collect();
    let mut next = 0;
    while let Some(&value) = seen.get(next).filter(|_| next < VALUES_SEARCHED) {
        next += 1;
        let sources: Vec<Value> = match value.opcode() {
            Opcode::PtrToInt => return true,
            // Unoptimized code keeps every variable in memory.
            Opcode::Load if value.operand(0).opcode() == Opcode::Alloca => {
                let users = value.operand(0).users().take(8 * VALUES_SEARCHED);
                users.filter(|user| user.opcode() == Opcode::Store).map(|s| s.operand(0)).collect()
            }
            // The outcome of a comparison says nothing of where its operands came from.
            Opcode::Load | Opcode::Call | Opcode::Invoke | Opcode::Compare => continue,
            _ => value.operands().take(VALUES_SEARCHED).collect(),
        };
        for source in sources {
            if source.ty().integer_bits().is_some()
                && source.as_constant().is_none()
                && !seen.contains(&source)
            {
                seen.push(source);
            }
        }
    }
    false
}
