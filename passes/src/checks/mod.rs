//! Inserts the checks on memory accesses.
//!
//! `access` finds what each instruction touches. `proven`, `cover` and `merge` each remove checks,
//! and say why that is sound. `filter` and `irregular` write the inline tests for the rest. An
//! inline test is only a filter: the runtime looks again, and it alone decides to report.

mod access;
mod address;
mod cover;
mod detour;
mod filter;
mod irregular;
mod merge;
mod proven;
mod shadow;
mod site;
mod vector;

use rustc_hash::FxHashSet;

use crate::ir::{Block, Flow, Function};
use access::{Effect, Extent};
use address::Address;
use cover::Cover;
use detour::Detours;
use merge::{Check, Run};

pub fn insert(functions: &[Function]) {
    for &function in functions {
        let flow = Flow::new(function);
        let blocks = flow.dominator_preorder();
        let ending_cover: Vec<Block> = (blocks.iter().map(|&(block, _)| block))
            .filter(|block| block.instructions().any(|i| access::effect(i) == Effect::EndsCover))
            .collect();
        let joins: FxHashSet<Block> = flow.joins_of(&ending_cover).into_iter().collect();

        let mut inserter = Inserter { cover: Cover::default(), detours: Detours::new(function) };
        for (block, depth) in blocks {
            inserter.cover.enter_block(depth);
            if joins.contains(&block) {
                inserter.cover.end();
            }
            inserter.check_block(block);
        }
        inserter.detours.connect();
    }
}

struct Inserter {
    cover: Cover,
    detours: Detours,
}

impl Inserter {
    fn check_block(&mut self, block: Block) {
        let module = block.function().module();
        let mut run = Run::default();
        for inst in block.instructions().collect::<Vec<_>>() {
            for access in access::of(inst) {
                let Extent::Short(size) = access.extent else {
                    self.finish(&mut run);
                    irregular::check(&access, &mut self.detours);
                    continue;
                };
                let address = Address::of(access.pointer, module);
                if !proven::in_bounds(&address, size, module) && self.cover.add(&address, size) {
                    run.push(Check { access, address, size });
                }
            }
            run.note_definition(*inst);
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
            filter::guard(&cluster, &mut self.cover, &mut self.detours);
        }
    }
}
