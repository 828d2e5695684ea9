//! Chooses the accesses that a loop's test covers, and whether that is worth a copy.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::body::Body;
use super::count::Count;
use super::motion::{Linear, Motions};
use super::{reloads, sweeps};
use crate::checks::access::{self, Access, Extent};
use crate::checks::address::Address;
use crate::checks::{origin, proven};
use crate::ir::{Flow, Opcode};

/// Asking the runtime costs about as much as this many checks, and so many more for each base.
const COST_OF_CALL: u64 = 12;
const COST_OF_BASE: u64 = 8;

pub struct Covered {
    pub access: Access,
    pub address: Address,
    /// Offsets from the base.
    pub span: Range<i64>,
    pub has_origin: bool,
    /// Whether the count's exit test comes first.
    pub skips_last: bool,
}

pub struct Plan {
    pub motions: Motions,
    pub count: Count,
    pub covered: Vec<Covered>,
    pub least_iterations: u64,
}

impl Plan {
    pub fn of(body: Body, flow: &Flow, has_provenance: bool) -> Option<Plan> {
        let plain = Motions::new(body);
        let covers_every_store = |plan: &Plan| {
            let covered = plan.covered.iter().map(|covered| covered.access.inst);
            let all = plan.motions.body.instructions();
            covered.filter(|inst| inst.opcode() == Opcode::Store).count()
                == all.filter(|inst| inst.opcode() == Opcode::Store).count()
        };
        (reloads::assume(plain.clone(), flow))
            .filter(|motions| !motions.reloaded.is_empty())
            .and_then(|motions| Plan::with(motions, flow, has_provenance))
            .filter(covers_every_store)
            .or_else(|| Plan::with(plain, flow, has_provenance))
    }

    fn with(motions: Motions, flow: &Flow, has_provenance: bool) -> Option<Plan> {
        let count = Count::of(&motions, flow)?;
        let cover = |access: Access| {
            let (address, Extent::Short(size)) =
                (reloads::canonical(&access, &motions), access.extent)
            else {
                return None;
            };
            let has_origin = has_provenance && origin::of(&address).is_some();
            let (base, block) = (&address.base, access.inst.block());
            // The runtime follows a root that stays, or one that moves with its accesses.
            let is_root_followed = !has_origin
                || motions.is_fixed(base.root)
                || base.terms.iter().all(|&(index, _)| motions.is_fixed(index));
            let is_steady = Linear::of_address(&address)?.values().all(|v| motions.is_steady(v));
            let is_needless = motions.reloaded.is_empty()
                && proven::in_bounds(&address, access.extent, access.inst.module());
            let span = address.offset..address.offset.checked_add_unsigned(size)?;
            let skips_last = block != count.block && flow.dominates(count.block, block);
            (is_steady && is_root_followed && !is_needless).then_some(Covered {
                access,
                address,
                span,
                has_origin,
                skips_last,
            })
        };
        let plain = (motions.body.instructions())
            .filter(|inst| matches!(inst.opcode(), Opcode::Load | Opcode::Store));
        let covered: Vec<Covered> = plain.flat_map(access::of).filter_map(cover).collect();

        let is_covered = |load| covered.iter().any(|covered| *covered.access.inst == load);
        let stretch = |covered: &Covered| covered.span.start / sweeps::WIDEST_SPAN;
        let bases: FxHashSet<_> = covered.iter().map(|c| (&c.address.base, stretch(c))).collect();
        let bases = bases.len() as u64;
        let least_iterations = COST_OF_BASE + COST_OF_CALL.checked_div(bases)?;
        let is_worthwhile = bases <= sweeps::MOST_BASES
            && motions.reloaded.keys().copied().all(is_covered)
            && !count.is_below(least_iterations, &motions);
        is_worthwhile.then_some(Plan { motions, count, covered, least_iterations })
    }
}
