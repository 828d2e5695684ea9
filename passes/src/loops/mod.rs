//! Gives a counted loop one test up front, and a copy without the checks that this test covers.
//!
//! The copy runs only when the runtime has found every byte addressable that the covered accesses
//! could touch in any iteration. Otherwise the original runs, with all its checks, so a report is
//! never early and never for an access that would not have run. That is sound because:
//!
//! - nothing in the loop ends cover, so those bytes stay addressable;
//! - the count is verified with the loop's own exit test (`count`);
//! - addresses are followed in the machine's wrapping arithmetic (`motion`, `forecast`), and no flag
//!   is trusted that a bug in the program could make false. Scalar evolution does trust those: it
//!   gives `p != end` a count even when `p` steps over `end`;
//! - a pointer or bound that the loop loads anew each time counts as fixed only if the runtime finds
//!   that none of the loop's stores can reach it (`reloads`).
//!
//! Only innermost loops are copied, and none in a function that is optimized for size.

mod body;
mod count;
mod forecast;
mod motion;
mod plan;
mod reloads;
mod sweeps;

use rustc_hash::FxHashSet;

use crate::ir::{Block, Flow, Function};
use crate::selection::UNCHECKED_INSTRUCTION;
use body::Body;
use forecast::Forecast;
use plan::Plan;
use sweeps::Scratch;

/// The blocks of the loops that were copied.
#[derive(Default)]
pub struct Versions {
    /// Entered only for many iterations.
    pub long: FxHashSet<Block>,
    /// Left with the runs that are too short to repay any set-up, and those that go wrong.
    pub short: FxHashSet<Block>,
    /// How many accesses have no check in the copies.
    pub hoisted: usize,
}

pub fn version(function: Function, has_provenance: bool) -> Versions {
    let mut versions = Versions::default();
    if ["optnone", "optsize", "minsize"].into_iter().any(|name| function.has(name)) {
        return versions;
    }
    let flow = Flow::new(function);
    let plan = |header| Plan::of(Body::of(&flow, header)?, &flow, has_provenance);
    // Isolating one loop changes the values that later ones start from, so they are planned again.
    let mut worthwhile = flow.innermost_loops();
    worthwhile.retain(|&header| plan(header).is_some());
    let plans: Vec<_> = (flow.isolate_loops(&worthwhile).into_iter())
        .filter_map(|(header, entry)| Some((plan(header)?, entry)))
        .collect();
    let mut scratch = Scratch::default();
    for (plan, entry) in plans {
        copy(&plan, entry, &mut scratch, &mut versions);
    }
    versions
}

fn copy(plan: &Plan, entry: Block, scratch: &mut Scratch, versions: &mut Versions) {
    let location = entry.terminator().location();
    let checked_entry = entry.terminator().split_block_before();
    entry.terminator().erase();

    let mut forecast = Forecast::new(&plan.motions, entry, checked_entry, location);
    let last = plan.count.last_iteration(&mut forecast, plan.least_iterations);
    sweeps::require_good(plan, &mut forecast, last, scratch);

    let originals = &plan.motions.body.blocks;
    let copies = Block::copy_loop(originals, checked_entry, forecast.builder.block());
    forecast.builder.jump(copies[0]);
    let covered: FxHashSet<_> = plan.covered.iter().map(|covered| covered.access.inst).collect();
    let pairs =
        originals.iter().zip(&copies).flat_map(|(a, b)| a.instructions().zip(b.instructions()));
    for (original, copy) in pairs.collect::<Vec<_>>() {
        if let Some(value) = forecast.loaded_for(original) {
            copy.replace_uses_with(value);
            copy.erase();
        } else if covered.contains(&original) {
            copy.set_metadata(UNCHECKED_INSTRUCTION, &[]);
        }
    }
    versions.hoisted += covered.len();
    versions.short.extend(originals);
    versions.long.extend(copies);
}
