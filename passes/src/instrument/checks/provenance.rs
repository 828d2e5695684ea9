//! Catches the index that jumps every redzone and lands in another live object.
//!
//! When the root of an address is the start of an object, the word before it holds the object's
//! size, and the offset must not exceed that. The shadow check sees to the bytes from there on. The
//! size is read once for each root, outside loops where possible: it cannot change while the object
//! lives, and a stale one only sends the access to the runtime, which looks again.
//!
//! In a loop, the addressable extent can stand in for the shadow check altogether. It is a distance from
//! the root within which every byte is addressable and in the root's object. It holds only in the epoch
//! in which it was found (see `analysis::available`).

use coretrace_abi::slow_path;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::bounds::{Bounds, Extent};
use super::bounds_source::{self, Source};
use super::memo::{self, Memos};
use crate::analysis::address::{Address, Base};
use crate::analysis::available::{AvailableChecks, Epoch};
use crate::analysis::origin::{self, REDZONE_BEFORE};
use crate::analysis::{certainty, proven};
use crate::backend::Backend;
use crate::backend::cold::ColdBlocks;
use crate::instrument::loops::Versions;
use crate::ir::{Block, Builder, Flow, Opcode, Value};

/// Bounds the work for each access.
const LIMITS_SEARCHED: usize = 4;

/// A smaller variable's shadow stays in the cache, so its extent would save little.
const LARGE_VARIABLE: u64 = 4096;

#[derive(Clone, Copy)]
struct Loaded {
    block: Block,
    epoch: Epoch,
    bounds: Bounds,
}

/// The point just before an access, with the checks that are available there.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub builder: &'a Builder,
    pub available: &'a AvailableChecks,
}

pub struct Provenance<'a> {
    backend: &'a dyn Backend,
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
        let &Context { backend, has_provenance: is_on, sized_globals, loops, .. } = context;
        let (loaded, is_interior, memos) = Default::default();
        Provenance { backend, flow, is_on, loops, sized_globals, loaded, is_interior, memos }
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

    /// The bounds for a fast path that probes `offset` from the base, if any are needed or would help.
    pub fn bounds_for_probe(
        &mut self,
        position: Position,
        address: &Address,
        offset: i64,
        cold_blocks: &mut ColdBlocks,
    ) -> Option<Bounds> {
        let Base { root, terms } = &address.base;
        // A probe that starts at the root, or just before it, cannot jump a redzone.
        if terms.is_empty() && (-REDZONE_BEFORE..=0).contains(&offset) {
            return None;
        }
        if self.origin(address).is_some() {
            return Some(self.bounds(position, &address.base, cold_blocks));
        }
        let would_help = !terms.is_empty()
            && root.ty().is_pointer()
            && !root.is_constant_data()
            && self.choose_source(position, &address.base).gives_extent();
        would_help
            .then(|| Bounds { limit: None, ..self.bounds(position, &address.base, cold_blocks) })
            .filter(|bounds| bounds.extent.is_some())
    }

    pub fn bounds(
        &mut self,
        position: Position,
        base: &Base,
        cold_blocks: &mut ColdBlocks,
    ) -> Bounds {
        let Position { builder, available } = position;
        let (block, root) = (builder.block(), base.root);
        let source = self.choose_source(position, base);
        let is_ours = root.opcode() == Opcode::Alloca || self.sized_globals.contains(&root);
        if let Some(size) = proven::variable_size(root, builder.module).filter(|_| is_ours) {
            let limit = builder.word(size);
            // Constants are never freed, and there is no pool in them to poison.
            if root.as_global().is_some_and(|global| global.is_constant()) {
                return Bounds { limit: Some(limit), extent: Some(Extent::Constant(size)) };
            }
            if size < LARGE_VARIABLE || root.as_global().is_none() || !source.gives_extent() {
                return Bounds::limited_to(limit);
            }
        }
        let mut recent = self.loaded.get(&root).into_iter().flatten().rev().take(LIMITS_SEARCHED);
        let is_enough = |loaded: &Loaded| {
            !source.gives_extent()
                || loaded.bounds.extent.is_some() && loaded.epoch == available.epoch()
        };
        if let Some(loaded) = recent.find(|l| self.flow.dominates(l.block, block) && is_enough(l)) {
            return Bounds {
                extent: loaded.bounds.extent.filter(|_| source.gives_extent()),
                ..loaded.bounds
            };
        }
        let outside = source.block().map(|block| Builder::before(block.terminator()));
        let bounds = self.load(outside.as_ref().unwrap_or(builder), root, source, cold_blocks);
        let epoch =
            source.block().map_or(available.epoch(), |block| available.epoch_at_terminator(block));
        let block = source.block().unwrap_or(block);
        self.loaded.entry(root).or_default().push(Loaded { block, epoch, bounds });
        bounds
    }

    fn choose_source(&self, position: Position, base: &Base) -> Source {
        let block = position.builder.block();
        bounds_source::choose(base, block, self.flow, self.loops, position.available)
    }

    fn load(
        &mut self,
        builder: &Builder,
        root: Value,
        source: Source,
        cold_blocks: &mut ColdBlocks,
    ) -> Bounds {
        match source {
            Source::Memo { preheader, read_in } => {
                self.memos.recall(builder, root, (preheader, read_in), cold_blocks)
            }
            Source::ExtentInPreheader(_) => memo::of_invariant(builder, root),
            Source::LimitAtAccess | Source::LimitInPreheader(_) => {
                let is_interior = *self
                    .is_interior
                    .entry(root)
                    .or_insert_with(|| origin::is_surely_interior(root));
                let limit = if is_interior {
                    self.backend.interior_limit(builder)
                } else {
                    self.backend.object_limit(builder, root)
                };
                Bounds::limited_to(limit)
            }
        }
    }
}

pub fn offset(builder: &Builder, pointer: Value, root: Value) -> Value {
    builder.sub(builder.to_word(pointer), builder.to_word(root))
}
