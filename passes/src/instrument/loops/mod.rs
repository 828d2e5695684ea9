//! Loop versioning: gives a counted loop one check in its preheader, and a copy without the checks
//! that were hoisted into that one.
//!
//! The copy runs only when the runtime has found every byte addressable that the hoisted accesses
//! could touch in any iteration. Otherwise the original runs, with all its checks, so a report is
//! never early and never for an access that would not have run. That is sound because:
//!
//! - nothing in the loop kills available checks, so those bytes stay addressable;
//! - the trip count is verified with the loop's own exit condition (`trip_count`);
//! - addresses are followed in the machine's wrapping arithmetic (`induction`, `preheader`), and no
//!   flag is trusted that a bug in the program could make false. Scalar evolution does trust those: it
//!   gives `p != end` a count even when `p` steps over `end`;
//! - a pointer or bound that the loop loads anew each time counts as invariant only if the runtime
//!   finds that none of the loop's stores can reach it (`reloads`).
//!
//! Only innermost loops are copied, and none in a function that is optimized for size. The analyses
//! are in `analysis::loops`.

mod preheader;
mod ranges;
mod trip_count;

use rustc_hash::FxHashSet;

use crate::analysis::loops::body::Body;
use crate::analysis::loops::plan::Plan;
use crate::backend::shadow::Shadow;
use crate::ir::{Block, Flow, Function, Inst};
use preheader::Preheader;
use ranges::Scratch;

/// The blocks of the loops that were copied.
#[derive(Default)]
pub struct Versions {
    /// The copies, which are entered only for many iterations.
    pub long: FxHashSet<Block>,
    /// The originals, left with the runs that are too short to repay any set-up, and those that go
    /// wrong.
    pub short: FxHashSet<Block>,
    /// The accesses in the copies that need no check of their address.
    pub hoisted: Vec<Inst>,
}

pub fn version(function: Function, has_provenance: bool, shadow: Shadow) -> Versions {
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
        copy(&plan, entry, shadow, &mut scratch, &mut versions);
    }
    versions
}

fn copy(plan: &Plan, entry: Block, shadow: Shadow, scratch: &mut Scratch, versions: &mut Versions) {
    let location = entry.terminator().location();
    let checked_entry = entry.terminator().split_block_before();
    entry.terminator().erase();

    let mut preheader = Preheader::new(&plan.induction, shadow, entry, checked_entry, location);
    let last = trip_count::last_iteration(&plan.count, &mut preheader, plan.least_iterations);
    ranges::require_valid(plan, &mut preheader, last, scratch);

    let originals = &plan.induction.body.blocks;
    let copies = Block::copy_loop(originals, checked_entry, preheader.builder.block());
    preheader.builder.jump(copies[0]);
    let hoisted: FxHashSet<_> = plan.hoisted.iter().map(|hoisted| hoisted.access.inst).collect();
    let pairs =
        originals.iter().zip(&copies).flat_map(|(a, b)| a.instructions().zip(b.instructions()));
    for (original, copy) in pairs.collect::<Vec<_>>() {
        if let Some(value) = preheader.loaded_for(original) {
            copy.replace_uses_with(value);
            copy.erase();
        } else if hoisted.contains(&original) {
            versions.hoisted.push(copy);
        }
    }
    versions.short.extend(originals);
    versions.long.extend(copies);
}
