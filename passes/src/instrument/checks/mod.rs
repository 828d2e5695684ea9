//! Inserts the checks on memory accesses.
//!
//! Among the analyses, `access` finds what each instruction touches, and `proven`, `available` and
//! `merge` each remove checks and say why that is sound. For the rest, `short`, `irregular`,
//! `provenance` and `overlap` plan the fast paths, and the back end emits them.

mod bounds;
mod bounds_source;
mod comparison;
mod extent;
mod irregular;
mod memo;
pub mod outlined;
mod overlap;
mod provenance;
mod shifts;
mod short;

use rustc_hash::FxHashSet;

use super::loops::Versions;
use super::stats::Stats;
use crate::analysis::access::{self, Effect, Extent};
use crate::analysis::address::Address;
use crate::analysis::available::AvailableChecks;
use crate::analysis::copies::Copies;
use crate::analysis::libc_calls::Library;
use crate::analysis::locals::Locals;
use crate::analysis::merge::{Check, Run};
use crate::analysis::poisonable::Poisonable;
use crate::analysis::{self, proven};
use crate::backend::Backend;
use crate::backend::cold::ColdBlocks;
use crate::ir::{Block, Flow, Function, Value};
use extent::Counts;
use provenance::Provenance;

pub struct Context<'a> {
    pub backend: &'a dyn Backend,
    pub library: &'a Library,
    pub locals: &'a Locals,
    pub loops: &'a Versions,
    pub poisonable: &'a Poisonable,
    /// The globals that the runtime will know, at the size that their types give.
    pub sized_globals: &'a FxHashSet<Value>,
    pub has_provenance: bool,
}

pub fn insert(function: Function, context: &Context) -> Stats {
    // Found first, since the checks add uses of the same pointers.
    let shifts = if context.has_provenance {
        analysis::shifts::find(function, context.library)
    } else {
        Vec::new()
    };
    let flow = Flow::new(function);
    let blocks = flow.dominator_preorder();
    let killing: Vec<Block> = (blocks.iter().map(|&(block, _)| block))
        .filter(|block| block.instructions().any(|i| access::effect(i) == Effect::Kills))
        .collect();
    let joins: FxHashSet<Block> = flow.joins_of(&killing).into_iter().collect();
    let outlined = outlined::choose(function, &flow);

    let mut inserter = Inserter {
        context,
        available: AvailableChecks::default(),
        provenance: Provenance::new(&flow, context),
        copies: function.has("optnone").then(|| Copies::new(function, &flow, context.locals)),
        counts: Counts::default(),
        cold_blocks: ColdBlocks::new(function),
        stats: Stats::default(),
    };
    let mut stats = Stats { hoisted: context.loops.hoisted.len(), ..Stats::default() };
    for (block, depth) in blocks {
        inserter.available.enter_block(depth);
        inserter.copies.iter_mut().for_each(|copies| copies.enter_block(block, depth));
        if joins.contains(&block) {
            inserter.available.kill();
        }
        inserter.check_block(block, outlined.contains(&block));
        let in_block = std::mem::take(&mut inserter.stats);
        if !context.loops.short.contains(&block) {
            stats.add(in_block);
        }
    }
    inserter.cold_blocks.connect();
    shifts::report(function, &shifts, context.backend);
    stats
}

/// The state of the walk over one function's blocks.
struct Inserter<'a> {
    context: &'a Context<'a>,
    available: AvailableChecks,
    provenance: Provenance<'a>,
    /// Only unoptimized code needs them.
    copies: Option<Copies>,
    counts: Counts,
    cold_blocks: ColdBlocks,
    stats: Stats,
}

impl Inserter<'_> {
    fn check_block(&mut self, block: Block, is_outlined: bool) {
        let (module, library) = (block.function().module(), self.context.library);
        let (mut run, is_optimized) = (Run::default(), self.copies.is_none());
        for inst in block.instructions().collect::<Vec<_>>() {
            let mut compared = None;
            for mut access in access::of(inst).into_iter().chain(library.accesses(inst)) {
                let mut address = Address::of(access.pointer, module);
                if let Some(copies) = &self.copies {
                    address.base.root = copies.first_load(address.base.root);
                }
                if proven::in_bounds(&address, access.extent, module)
                    && !self.context.locals.may_be_out_of_scope(address.base.root)
                    && !self.context.poisonable.may_meet_poison(
                        &access,
                        address.base.root,
                        self.context.locals,
                    )
                {
                    self.stats.proven += 1;
                    continue;
                }
                if library.finds_difference(inst) {
                    self.finish(&mut run);
                    access.extent = *compared.get_or_insert_with(|| {
                        comparison::inline_extent(inst, &mut self.cold_blocks)
                    });
                }
                if let Extent::Short(size) = access.extent {
                    let named = self.copies.as_ref().map(|copies| copies.named(&address));
                    if !self.available.add(named.as_ref().unwrap_or(&address), size) {
                        self.stats.merged += 1;
                    } else if is_outlined {
                        self.stats.left += 1;
                        outlined::check(&access, size, &self.provenance);
                    } else {
                        run.push(Check { access, address, size });
                        // A shared fast path needs a branch, around which unoptimized code
                        // spills everything.
                        if !is_optimized {
                            self.finish(&mut run);
                        }
                    }
                } else {
                    self.stats.left += 1;
                    self.finish(&mut run);
                    irregular::check(self, &access, &address);
                }
            }
            if let Some(copy) = overlap::possible_in(inst, self.context) {
                self.finish(&mut run);
                overlap::check(copy, &mut self.cold_blocks);
            }
            run.note_definition(*inst);
            self.copies.iter_mut().for_each(|copies| copies.follow(inst));
            if inst == block.terminator() {
                self.available.reach_terminator(block);
            }
            let effect = access::effect(inst);
            if effect != Effect::None {
                self.finish(&mut run);
            }
            if effect == Effect::Kills {
                self.available.kill();
            }
        }
        self.finish(&mut run);
    }

    fn finish(&mut self, run: &mut Run) {
        for cluster in run.take_clusters() {
            self.stats.left += cluster.groups.len();
            self.stats.merged += cluster.checks.len() - cluster.groups.len();
            short::check(self, &cluster);
        }
    }
}
