//! Catches the index that jumps every redzone and lands in another live object.
//!
//! When the root of an address is the start of an object, the word before it holds the object's
//! size, and the offset must not exceed that. The address filter covers the bytes from there on. The
//! size is read once for each root, outside loops where possible: it cannot change while the object
//! lives, and a stale one only sends the access to the runtime, which looks again.
//!
//! In a long loop, the room from the root to the end of an object with no poison in it stands in for the
//! address filter altogether. That is sound only in the epoch in which it was found (see `cover`).

use coretrace_abi::slow_path;
use rustc_hash::{FxHashMap, FxHashSet};

use super::address::{Address, Base};
use super::bounds::Bounds;
use super::cover::{Cover, Epoch};
use super::detour::Detours;
use super::memo::{self, Memos};
use super::{Context, certainty, header, origin, proven};
use crate::ir::{Block, Builder, Flow, Opcode, Value};
use crate::loops::Versions;

/// Every object has at least this much redzone before it, where the address filter sees the access.
pub const REDZONE_BEFORE: i64 = 16;

/// Bounds the work for each access.
const LIMITS_SEARCHED: usize = 4;

#[derive(Clone, Copy)]
struct Loaded {
    block: Block,
    epoch: Epoch,
    bounds: Bounds,
}

/// Just before an access.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub builder: &'a Builder,
    pub block: Block,
    pub cover: &'a Cover,
}

/// Where and how a root's bounds are found.
struct Source {
    /// At the end of this block, before a loop, or else at the access.
    block: Option<Block>,
    /// Asking the runtime for the room repays only a nest of loops, or a long one.
    wants_room: bool,
    /// The block before the loop that remembers them.
    memo: Option<Block>,
}

pub struct Provenance<'a> {
    flow: &'a Flow,
    is_on: bool,
    loops: &'a Versions,
    sized_globals: &'a FxHashSet<Value>,
    /// For each root, what has been loaded so far.
    loaded: FxHashMap<Value, Vec<Loaded>>,
    is_interior: FxHashMap<Value, bool>,
    memos: Memos,
}

impl<'a> Provenance<'a> {
    pub fn new(flow: &'a Flow, context: &Context<'a>) -> Self {
        let &Context { has_provenance: is_on, sized_globals, loops, .. } = context;
        let (loaded, is_interior, memos) = Default::default();
        Provenance { flow, is_on, loops, sized_globals, loaded, is_interior, memos }
    }

    pub fn origin(&self, address: &Address) -> Option<Value> {
        origin::of(address).filter(|_| self.is_on)
    }

    /// How sure it is that the access must stay in the object of its root.
    pub fn strength(&self, address: &Address) -> slow_path::Provenance {
        match self.origin(address) {
            None => slow_path::Provenance::Unknown,
            Some(_) if certainty::holds_for(&address.base) => slow_path::Provenance::Certain,
            Some(_) => slow_path::Provenance::Likely,
        }
    }

    /// The bounds for a filter that probes `offset` from the base, if any are needed or would help.
    pub fn bounds_for_probe(
        &mut self,
        place: Place,
        address: &Address,
        offset: i64,
        detours: &mut Detours,
    ) -> Option<Bounds> {
        let Base { root, terms } = &address.base;
        // A filter that starts at the root, or just before it, cannot jump a redzone.
        if terms.is_empty() && (-REDZONE_BEFORE..=0).contains(&offset) {
            return None;
        }
        if self.origin(address).is_some() {
            return Some(self.bounds(place, *root, detours));
        }
        let would_help = !terms.is_empty()
            && root.ty().is_pointer()
            && !root.is_constant_data()
            && self.choose_source(place, *root).wants_room;
        would_help
            .then(|| Bounds { limit: None, ..self.bounds(place, *root, detours) })
            .filter(Bounds::has_room)
    }

    pub fn bounds(&mut self, place: Place, root: Value, detours: &mut Detours) -> Bounds {
        let Place { builder, block, cover } = place;
        let is_ours = root.opcode() == Opcode::Alloca || self.sized_globals.contains(&root);
        if let Some(size) = proven::variable_size(root, builder.module).filter(|_| is_ours) {
            // Constants are never freed, and there is no pool in them to poison.
            let is_constant = root.as_global().is_some_and(|global| global.is_constant());
            let size = Some(builder.word(size));
            return Bounds { limit: size, room: size.filter(|_| is_constant), found_in: None };
        }
        let source = self.choose_source(place, root);
        let mut recent = self.loaded.get(&root).into_iter().flatten().rev().take(LIMITS_SEARCHED);
        let is_enough = |loaded: &Loaded| {
            !source.wants_room || loaded.bounds.has_room() && loaded.epoch == cover.epoch()
        };
        if let Some(loaded) = recent.find(|l| self.flow.dominates(l.block, block) && is_enough(l)) {
            return Bounds {
                room: loaded.bounds.room.filter(|_| source.wants_room),
                ..loaded.bounds
            };
        }
        let outside = source.block.map(|block| Builder::before(block.terminator()));
        let bounds = self.load(outside.as_ref().unwrap_or(builder), root, &source, detours);
        let epoch = source.block.map_or(cover.epoch(), |block| cover.epoch_at_terminator(block));
        let block = source.block.unwrap_or(block);
        self.loaded.entry(root).or_default().push(Loaded { block, epoch, bounds });
        bounds
    }

    fn choose_source(&self, Place { block, cover, .. }: Place, root: Value) -> Source {
        let comes_before = |value: Value, block: Block| {
            value.as_inst().is_none_or(|defined| {
                defined != block.terminator() && self.flow.dominates(defined.block(), block)
            })
        };
        let before_loops: Vec<Block> = self.flow.before_loops(block).collect();
        // Without the optimizer, a compare with the room spills more than a shadow load costs.
        let is_optimized = !block.function().has("optnone");
        let is_quiet = |&&b: &&Block| is_optimized && cover.epoch_at_terminator(b) == cover.epoch();
        let quiet = before_loops.iter().take_while(is_quiet);
        let quiet = &before_loops[..quiet.count()];
        let ready = before_loops.iter().take_while(|&&block| comes_before(root, block));
        let ready = &before_loops[..ready.count()];

        let is_likely_fixed = |&&before: &&Block| {
            memo::is_likely_fixed(root, &|i| self.flow.before_loops(i.block()).any(|b| b == before))
        };
        let memo = quiet.iter().skip(ready.len()).take_while(is_likely_fixed).last().copied();
        let both = &quiet[..quiet.len().min(ready.len())];
        let wants_room =
            memo.is_some() || both.len() > 1 || both.len() == 1 && self.loops.long.contains(&block);
        Source { block: if wants_room { both } else { ready }.last().copied(), wants_room, memo }
    }

    fn load(
        &mut self,
        builder: &Builder,
        root: Value,
        source: &Source,
        detours: &mut Detours,
    ) -> Bounds {
        if let Some(before_loop) = source.memo {
            let [limit, room] = self.memos.recall(builder, root, before_loop, detours).map(Some);
            return Bounds { limit, room, found_in: None };
        }
        let is_interior = !source.wants_room
            && *self.is_interior.entry(root).or_insert_with(|| origin::is_surely_interior(root));
        let limit = if is_interior {
            header::interior_limit(builder)
        } else {
            header::limit(builder, root)
        };
        let room = source.wants_room.then(|| header::room(builder, root));
        Bounds { limit: Some(limit), room, found_in: source.block }
    }
}

pub fn offset(builder: &Builder, pointer: Value, root: Value) -> Value {
    builder.sub(builder.to_word(pointer), builder.to_word(root))
}
