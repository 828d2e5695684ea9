//! Catches the index that jumps every redzone and lands in another live object.
//!
//! When the root of an address is the start of an object, the word before it holds the object's
//! size, and the offset must not exceed that. The address filter covers the bytes from there on. The
//! size is read once for each root, outside loops where possible: it cannot change while the object
//! lives, and a stale one only sends the access to the runtime, which looks again.
//!
//! For an intact heap block the size can stand in for the address filter altogether. That is sound
//! only in the epoch in which its header was read (see `cover`): freeing the block, or poisoning any
//! of it, changes the header's mark.

use coretrace_abi::allocation;
use coretrace_abi::shadow::{ADDRESS_BITS, GRANULE, GRANULE_SHIFT, Mark, OFFSET};
use coretrace_abi::symbols::INTERIOR_LIMIT;
use rustc_hash::{FxHashMap, FxHashSet};

use super::address::{Address, Base};
use super::assembly::{Assembly, Register};
use super::cover::{Cover, Epoch};
use super::guard::Bound;
use super::{Context, proven, shadow};
use crate::ir::{Block, Builder, Flow, Opcode, Predicate, Value};

/// Every object has at least this much redzone before it, where the address filter sees the access.
const REDZONE_BEFORE: i64 = 16;

/// Bounds on the work for each access.
const VALUES_SEARCHED: usize = 24;
const LIMITS_SEARCHED: usize = 4;

#[derive(Clone, Copy)]
pub struct Bounds {
    /// The greatest offset from the root that is not a provenance error.
    limit: Value,
    /// How many bytes from the root are known to be addressable right now.
    room: Option<Value>,
}

#[derive(Clone, Copy)]
struct Loaded {
    block: Block,
    epoch: Epoch,
    bounds: Bounds,
}

pub struct Provenance<'a> {
    flow: &'a Flow,
    is_on: bool,
    sized_globals: &'a FxHashSet<Value>,
    /// For each root, what has been loaded so far.
    loaded: FxHashMap<Value, Vec<Loaded>>,
}

impl<'a> Provenance<'a> {
    pub fn new(flow: &'a Flow, context: &Context<'a>) -> Self {
        let &Context { has_provenance: is_on, sized_globals, .. } = context;
        Provenance { flow, is_on, sized_globals, loaded: FxHashMap::default() }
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

    /// The bounds that a filter which probes `offset` from the base must also test, if any.
    pub fn bounds_for_probe(
        &mut self,
        builder: &Builder,
        block: Block,
        address: &Address,
        offset: i64,
        cover: &Cover,
    ) -> Option<Bounds> {
        // A filter that starts at the root, or just before it, cannot jump a redzone.
        if address.base.terms.is_empty() && (-REDZONE_BEFORE..=0).contains(&offset) {
            return None;
        }
        Some(self.bounds(builder, block, self.origin(address)?, cover))
    }

    /// `builder` is in `block`, before the access.
    pub fn bounds(
        &mut self,
        builder: &Builder,
        block: Block,
        root: Value,
        cover: &Cover,
    ) -> Bounds {
        let is_ours = root.opcode() == Opcode::Alloca || self.sized_globals.contains(&root);
        if let Some(size) = proven::variable_size(root, builder.module).filter(|_| is_ours) {
            // Constants are never freed, and there is no pool in them to poison.
            let is_constant = root.as_global().is_some_and(|global| global.is_constant());
            return Bounds {
                limit: builder.word(size),
                room: is_constant.then(|| builder.word(size)),
            };
        }
        let is_ready_in = |block: &Block| {
            root.as_inst().is_none_or(|defined| {
                defined != block.terminator() && self.flow.dominates(defined.block(), *block)
            })
        };
        let outwards = std::iter::successors(Some(block), |&inner| self.flow.before_loop(inner));
        let outside_loops: Vec<Block> = outwards.skip(1).take_while(is_ready_in).collect();
        let in_this_epoch =
            outside_loops.iter().rfind(|&&outer| cover.epoch_at_terminator(outer) == cover.epoch());

        let known = self.loaded.entry(root).or_default();
        let mut recent = known.iter().rev().take(LIMITS_SEARCHED);
        match recent.find(|loaded| self.flow.dominates(loaded.block, block)) {
            Some(loaded)
                if in_this_epoch.is_some()
                    && loaded.epoch == cover.epoch()
                    && loaded.bounds.has_room() =>
            {
                return loaded.bounds;
            }
            Some(loaded) if in_this_epoch.is_none() => {
                return Bounds { room: None, ..loaded.bounds };
            }
            _ => {}
        }
        let loaded = match in_this_epoch.or(outside_loops.last()) {
            Some(&block) => {
                let bounds = load_bounds(
                    &Builder::before(block.terminator()),
                    root,
                    in_this_epoch.is_some(),
                );
                Loaded { block, epoch: cover.epoch_at_terminator(block), bounds }
            }
            None => {
                Loaded { block, epoch: cover.epoch(), bounds: load_bounds(builder, root, false) }
            }
        };
        known.push(loaded);
        loaded.bounds
    }
}

impl Bounds {
    pub fn has_room(&self) -> bool {
        self.room.is_some()
    }

    /// The greatest offset at which `bytes` fit, if the room is known already.
    pub fn last_fixed_start(&self, bytes: u64) -> Option<u64> {
        (self.room?.as_constant()? as u64).checked_sub(bytes)
    }

    /// Holds unless `offset` leaves the object that starts at the root.
    pub fn on(&self, offset: Value) -> Bound {
        Bound { value: offset, limit: self.limit }
    }

    /// Whether the room fails to clear `bytes` at `offset` from the base.
    pub fn exceeds_room(
        &self,
        builder: &Builder,
        base: &Base,
        offset: i64,
        bytes: u64,
    ) -> Option<Value> {
        let room = self.room?;
        let beyond =
            |offset| builder.compare(base.build_offset(builder, offset), Predicate::AtLeast, room);
        let last = beyond(offset.wrapping_add_unsigned(bytes - 1));
        // A range that is aligned to its own size cannot start before the root and end after it.
        let mut steps = base.terms.iter().map(|&(_, scale)| scale).chain([offset]);
        let is_aligned =
            bytes.is_power_of_two() && steps.all(|step| (step as u64).is_multiple_of(bytes));
        Some(if is_aligned { last } else { builder.or(last, beyond(offset)) })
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

/// Has no branch and cannot fault, whatever `root` holds. Outside loops, the room costs as much as
/// it saves.
fn load_bounds(builder: &Builder, root: Value, wants_room: bool) -> Bounds {
    let limit = load_limit(builder, root);
    let room = wants_room.then(|| {
        // A root inside the header passes for a start, which is harmless for the limit but not here.
        let low_bits = builder.and(builder.to_word(root), builder.word(GRANULE as u64 - 1));
        let granule =
            shadow::granule_of_any(builder, builder.advance(root, builder.word(u64::MAX)));
        let mark = builder.to_word(shadow::load_granule(builder, granule));
        let both = builder.or(builder.shift_left(low_bits, builder.word(8)), mark);
        let is_intact =
            builder.compare(both, Predicate::Equal, builder.word(Mark::IntactHeader as u64));
        builder.select(is_intact, limit, builder.word(0))
    });
    Bounds { limit, room }
}

/// In assembly, since code generation would turn the choice into a branch and the mask into a
/// 64-bit constant.
fn load_limit(builder: &Builder, root: Value) -> Value {
    let mut code = Assembly::new(true);
    let (root, limit, unused_bits) = (code.register(root), Register::RESULT, 64 - ADDRESS_BITS);
    writeln!(code, "leaq -1({root}), {limit}");
    writeln!(
        code,
        "shlq $${unused_bits}, {limit}\nshrq $${}, {limit}",
        unused_bits + GRANULE_SHIFT
    );
    writeln!(code, "cmpb $${}, {OFFSET}({limit})", Mark::Header as u8);
    writeln!(code, "leaq (, {limit}, {GRANULE}), {limit}");
    writeln!(code, "cmovbq {INTERIOR_LIMIT}@GOTPCREL(%rip), {limit}\nmovq ({limit}), {limit}");
    code.emit(builder)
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
