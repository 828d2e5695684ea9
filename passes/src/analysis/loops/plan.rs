//! Chooses the accesses whose checks move to a loop's preheader, and whether that is worth a copy.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::body::Body;
use super::induction::{Induction, Linear};
use super::reloads;
use super::trip_count::TripCount;
use crate::analysis::access::{self, Access, Extent};
use crate::analysis::address::Address;
use crate::analysis::{origin, proven};
use crate::ir::{Flow, Opcode};

/// Bounds the code that one loop's preheader check takes.
const MOST_BASES: u64 = 32;

/// Accesses further apart than this may well be in different objects.
pub const WIDEST_SPAN: i64 = 4096;

/// Calling the runtime costs about as much as this many checks, and so many more for each base.
const COST_OF_CALL: u64 = 12;
const COST_OF_BASE: u64 = 8;

pub struct Hoisted {
    pub access: Access,
    pub address: Address,
    /// Offsets from the base.
    pub span: Range<i64>,
    pub has_origin: bool,
    /// Whether the loop's exit condition comes before the access.
    pub skips_last: bool,
}

pub struct Plan {
    pub induction: Induction,
    pub count: TripCount,
    pub hoisted: Vec<Hoisted>,
    pub least_iterations: u64,
}

impl Plan {
    pub fn of(body: Body, flow: &Flow, has_provenance: bool) -> Option<Plan> {
        let plain = Induction::new(body);
        let hoists_every_store = |plan: &Plan| {
            let hoisted = plan.hoisted.iter().map(|hoisted| hoisted.access.inst);
            let all = plan.induction.body.instructions();
            hoisted.filter(|inst| inst.opcode() == Opcode::Store).count()
                == all.filter(|inst| inst.opcode() == Opcode::Store).count()
        };
        (reloads::assume(plain.clone(), flow))
            .filter(|induction| !induction.reloaded.is_empty())
            .and_then(|induction| Plan::with(induction, flow, has_provenance))
            .filter(hoists_every_store)
            .or_else(|| Plan::with(plain, flow, has_provenance))
    }

    fn with(induction: Induction, flow: &Flow, has_provenance: bool) -> Option<Plan> {
        let count = TripCount::of(&induction, flow)?;
        let hoist = |access: Access| {
            let (address, Extent::Short(size)) =
                (reloads::canonical(&access, &induction), access.extent)
            else {
                return None;
            };
            let has_origin = has_provenance && origin::of(&address).is_some();
            let (base, block) = (&address.base, access.inst.block());
            // The runtime follows a root that stays, or one that moves with its accesses.
            let is_root_followed = !has_origin
                || induction.is_invariant(base.root)
                || base.terms.iter().all(|&(index, _)| induction.is_invariant(index));
            let is_affine = Linear::of_address(&address)?.values().all(|v| induction.is_affine(v));
            let is_needless = induction.reloaded.is_empty()
                && proven::in_bounds(&address, access.extent, access.inst.module());
            let span = address.offset..address.offset.checked_add_unsigned(size)?;
            let skips_last = block != count.block && flow.dominates(count.block, block);
            (is_affine && is_root_followed && !is_needless).then_some(Hoisted {
                access,
                address,
                span,
                has_origin,
                skips_last,
            })
        };
        let plain = (induction.body.instructions())
            .filter(|inst| matches!(inst.opcode(), Opcode::Load | Opcode::Store));
        let hoisted: Vec<Hoisted> = plain.flat_map(access::of).filter_map(hoist).collect();

        let is_hoisted = |load| hoisted.iter().any(|hoisted| *hoisted.access.inst == load);
        let stretch = |hoisted: &Hoisted| hoisted.span.start / WIDEST_SPAN;
        let bases: FxHashSet<_> = hoisted.iter().map(|c| (&c.address.base, stretch(c))).collect();
        let bases = bases.len() as u64;
        let least_iterations = COST_OF_BASE + COST_OF_CALL.checked_div(bases)?;
        let is_worthwhile = bases <= MOST_BASES
            && induction.reloaded.keys().copied().all(is_hoisted)
            && !count.is_below(least_iterations, &induction);
        is_worthwhile.then_some(Plan { induction, count, hoisted, least_iterations })
    }
}
