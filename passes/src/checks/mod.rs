//! Inserts the checks on memory accesses.
//!
//! `access` finds what each instruction touches. `proven`, `cover` and `merge` each remove checks,
//! and say why that is sound. `filter`, `irregular`, `provenance` and `overlap` write the inline
//! tests for the rest, mostly through `guard`. An inline test is only a filter: the runtime looks
//! again, and it alone decides to report.

pub mod access;
pub mod address;
mod assembly;
mod bounds;
mod certainty;
mod copies;
mod cover;
pub mod detour;
mod filter;
mod guard;
mod header;
mod irregular;
mod memo;
mod merge;
pub mod origin;
mod overlap;
pub mod proven;
mod provenance;
pub mod shadow;
mod shifts;
mod site;
mod vector;

use rustc_hash::FxHashSet;

use crate::ir::{Block, Flow, Function, Value};
use crate::libc_calls::Library;
use crate::loops::Versions;
use crate::stack::Locals;
use crate::stats::Stats;
use access::{Effect, Extent};
use address::Address;
use copies::Copies;
use cover::Cover;
use detour::Detours;
use merge::{Check, Run};
use provenance::Provenance;

pub struct Context<'a> {
    pub library: &'a Library,
    pub locals: &'a Locals,
    pub loops: &'a Versions,
    /// The globals that the runtime will know, at the size that their types give.
    pub sized_globals: &'a FxHashSet<Value>,
    pub has_provenance: bool,
}

pub fn insert(function: Function, context: &Context) -> Stats {
    // Found first, since the checks add uses of the same pointers.
    let shifts = if context.has_provenance { shifts::find(function, context) } else { Vec::new() };
    let flow = Flow::new(function);
    let blocks = flow.dominator_preorder();
    let ending_cover: Vec<Block> = (blocks.iter().map(|&(block, _)| block))
        .filter(|block| block.instructions().any(|i| access::effect(i) == Effect::EndsCover))
        .collect();
    let joins: FxHashSet<Block> = flow.joins_of(&ending_cover).into_iter().collect();

    let mut inserter = Inserter {
        context,
        cover: Cover::default(),
        provenance: Provenance::new(&flow, context),
        detours: Detours::new(function),
        stats: Stats::default(),
    };
    let mut stats = Stats { hoisted: context.loops.hoisted, ..Stats::default() };
    for (block, depth) in blocks {
        inserter.cover.enter_block(depth);
        if joins.contains(&block) {
            inserter.cover.end();
        }
        inserter.check_block(block);
        let in_block = std::mem::take(&mut inserter.stats);
        if !context.loops.short.contains(&block) {
            stats.add(in_block);
        }
    }
    inserter.detours.connect();
    shifts::report(function, &shifts);
    stats
}

struct Inserter<'a> {
    context: &'a Context<'a>,
    cover: Cover,
    provenance: Provenance<'a>,
    detours: Detours,
    stats: Stats,
}

impl Inserter<'_> {
    fn check_block(&mut self, block: Block) {
        let (module, library) = (block.function().module(), self.context.library);
        let (mut run, mut copies) = (Run::default(), Copies::default());
        let is_optimized = !block.function().has("optnone");
        for inst in block.instructions().collect::<Vec<_>>() {
            for access in access::of(inst).into_iter().chain(library.accesses(inst)) {
                let mut address = Address::of(access.pointer, module);
                address.base.root = copies.original(address.base.root);
                if proven::in_bounds(&address, access.extent, module)
                    && !self.context.locals.may_be_out_of_scope(address.base.root)
                {
                    self.stats.proven += 1;
                    continue;
                }
                if let Extent::Short(size) = access.extent {
                    if self.cover.add(&address, size) {
                        run.push(Check { access, address, size });
                        // A shared filter needs a branch, around which such code spills everything.
                        if !is_optimized {
                            self.finish(&mut run);
                        }
                    } else {
                        self.stats.merged += 1;
                    }
                } else {
                    self.stats.left += 1;
                    self.finish(&mut run);
                    irregular::check(
                        &access,
                        &address,
                        &self.cover,
                        &mut self.provenance,
                        &mut self.detours,
                    );
                }
            }
            if let Some(copy) = overlap::possible_in(inst, self.context) {
                self.finish(&mut run);
                overlap::check(copy, &mut self.detours);
            }
            run.note_definition(*inst);
            if !is_optimized {
                copies.follow(inst, self.context.locals);
            }
            if inst == block.terminator() {
                self.cover.reach_terminator(block);
            }
            let effect = access::effect(inst);
            if effect != Effect::None {
                self.finish(&mut run);
            }
            if effect == Effect::EndsCover {
                self.cover.end();
            }
        }
        self.finish(&mut run);
    }

    fn finish(&mut self, run: &mut Run) {
        for cluster in run.take_clusters() {
            self.stats.left += cluster.groups.len();
            self.stats.merged += cluster.checks.len() - cluster.groups.len();
            filter::guard(&cluster, &mut self.cover, &mut self.provenance, &mut self.detours);
        }
    }
}
