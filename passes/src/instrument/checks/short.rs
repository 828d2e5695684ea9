//! The fast path of short accesses: `shadow + (address & 7) <= MAX_DISTANCE - bytes`.
//!
//! It is emitted for a whole cluster at once, before its first access, by one of four [`Strategy`]s.

use std::iter::once;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, MAX_SPAN};

use super::Inserter;
use super::bounds::{Bounds, Extent};
use super::extent::{Comparison, Span};
use super::provenance::{Position, Provenance};
use crate::analysis::address::Address;
use crate::analysis::available::{AvailableChecks, Probe};
use crate::analysis::merge::{Check, Cluster, Group};
use crate::analysis::site;
use crate::backend::shadow::Shadow;
use crate::backend::{Backend, Bound, InlineCheck, ShadowBound, SlowPathArguments, Sum};
use crate::ir::{Builder, Predicate, Value};

/// How a cluster is checked. The first that applies is the cheapest.
enum Strategy {
    /// One access to an object whose addressable extent is a constant. Its offset is compared with the
    /// last one that fits, and the shadow is not read.
    ConstantExtent { last_start: u64 },
    /// The addressable extent of some root is at hand, so the fast path compares with that, and reads
    /// the shadow only for the others. An extent may be too short, so the cold block tries the shadow.
    ExtentFirst,
    /// One access, whose whole check is left to the back end.
    LoneAccess,
    /// Several accesses, with one shadow byte for each group and one branch for them all.
    SharedBranch,
}

/// What one group needs: that every byte is addressable from `offset` to the group's end.
struct Plan<'a> {
    group: &'a Group,
    first: &'a Check,
    /// The offset from the base whose shadow byte can clear the group.
    offset: i128,
    /// That shadow byte, if an earlier check has loaded it.
    known_byte: Option<Value>,
    bounds: Option<Bounds>,
}

/// A plan with its shadow byte loaded.
struct Probed<'a> {
    plan: &'a Plan<'a>,
    byte: Value,
    /// How far into its granule the probed address can be.
    slack: u64,
}

pub fn check(inserter: &mut Inserter, cluster: &Cluster) {
    let first = &cluster.checks[0].access;
    let builder = Builder::before(first.inst);
    builder.set_location(site::of(first));
    let plans: Vec<Plan> =
        cluster.groups.iter().map(|group| Plan::of(inserter, &builder, cluster, group)).collect();
    match choose_strategy(cluster, &plans, &inserter.provenance) {
        Strategy::ConstantExtent { last_start } => {
            check_constant_extent(inserter, &builder, &plans[0], last_start);
        }
        Strategy::ExtentFirst => check_extent_first(inserter, &builder, cluster, &plans),
        Strategy::LoneAccess => check_lone_access(inserter, &builder, &plans[0]),
        Strategy::SharedBranch => check_with_shared_branch(inserter, &builder, cluster, &plans),
    }
}

fn choose_strategy(cluster: &Cluster, plans: &[Plan], provenance: &Provenance) -> Strategy {
    let (is_lone, plan) = (cluster.checks.len() == 1, &plans[0]);
    if is_lone
        && provenance.origin(&plan.first.address).is_some()
        && let Some(bounds) = plan.bounds
        && let Some(last_start) = bounds.last_constant_start(plan.bytes())
    {
        Strategy::ConstantExtent { last_start }
    } else if plans.iter().any(|plan| plan.extent().is_some()) {
        Strategy::ExtentFirst
    } else if is_lone {
        Strategy::LoneAccess
    } else {
        Strategy::SharedBranch
    }
}

fn check_constant_extent(inserter: &mut Inserter, builder: &Builder, plan: &Plan, last_start: u64) {
    let access = arguments(builder, plan.first, plan.offset as i64, &inserter.provenance);
    let bound = Bound { value: plan.index(builder, &access), limit: builder.word(last_start) };
    let check = InlineCheck { bounds: &[bound], shadow: None, access };
    inserter.context.backend.check_access(builder, &check, &mut inserter.cold_blocks);
}

fn check_extent_first(
    inserter: &mut Inserter,
    builder: &Builder,
    cluster: &Cluster,
    plans: &[Plan],
) {
    let backend = inserter.context.backend;
    let shadow = backend.shadow();
    let comparisons: Vec<Comparison> = (plans.iter())
        .filter_map(|plan| Some(inserter.counts.compare(builder, plan.extent()?, plan.span())))
        .collect();
    let others = plans.iter().filter(|plan| plan.extent().is_none());
    let others = Probed::all(builder, shadow, cluster, others);
    keep_probes(&mut inserter.available, &others);
    let failures = others.iter().flat_map(|group| group.worst_case_failures(builder));
    let fails = builder.any(comparisons.iter().map(|it| it.misses).chain(failures));

    let mut cold = inserter.cold_blocks.add(fails);
    let probed = Probed::all(&cold.builder, shadow, cluster, plans);
    let wants_more = comparisons.iter().filter_map(|it| it.count_miss(&cold.builder));
    let failures = probed.iter().flat_map(|group| group.exact_failures(&cold.builder));
    cold.continue_if(cold.builder.any(wants_more.chain(failures)));
    call_slow_paths(&cold.builder, backend, cluster, &inserter.provenance);
    comparisons.iter().for_each(|comparison| comparison.widen(&cold.builder, backend));
}

fn check_lone_access(inserter: &mut Inserter, builder: &Builder, plan: &Plan) {
    let Plan { first, offset, .. } = *plan;
    let access = arguments(builder, first, offset as i64, &inserter.provenance);
    let shadow = ShadowBound {
        lead: (i128::from(first.address.offset) - offset) as u8,
        byte: plan.known_byte,
        limit: MAX_DISTANCE as u64 - plan.bytes(),
        slack: GRANULE as u64 - alignment_at(first, offset),
    };
    let bound = plan.bounds.and_then(|bounds| bounds.on(|| plan.index(builder, &access)));
    let check = InlineCheck { bounds: bound.as_slice(), shadow: Some(shadow), access };
    let loaded = inserter.context.backend.check_access(builder, &check, &mut inserter.cold_blocks);
    if let Some(byte) = loaded {
        inserter.available.add_probe(&first.address.base, Probe { offset, byte });
    }
}

fn check_with_shared_branch(
    inserter: &mut Inserter,
    builder: &Builder,
    cluster: &Cluster,
    plans: &[Plan],
) {
    let backend = inserter.context.backend;
    let probed = Probed::all(builder, backend.shadow(), cluster, plans);
    keep_probes(&mut inserter.available, &probed);
    let failures = probed.iter().flat_map(|group| group.worst_case_failures(builder));
    let mut cold = inserter.cold_blocks.add(builder.any(failures));
    if probed.iter().any(|group| group.slack > 0) {
        let failures = probed.iter().flat_map(|group| group.exact_failures(&cold.builder));
        cold.continue_if(cold.builder.any(failures));
    }
    call_slow_paths(&cold.builder, backend, cluster, &inserter.provenance);
}

fn keep_probes(available: &mut AvailableChecks, probed: &[Probed]) {
    for &Probed { plan, byte, .. } in probed.iter().filter(|it| it.plan.known_byte.is_none()) {
        available.add_probe(&plan.first.address.base, Probe { offset: plan.offset, byte });
    }
}

/// Has the runtime check each access of the cluster, in order.
fn call_slow_paths(
    builder: &Builder,
    backend: &dyn Backend,
    cluster: &Cluster,
    provenance: &Provenance,
) {
    for check in &cluster.checks {
        builder.set_location(site::of(&check.access));
        backend.call_slow_path(builder, arguments(builder, check, 0, provenance));
    }
}

/// Takes the address apart at `probed`, so that the parts are values that the fast path needs anyway.
fn arguments(
    builder: &Builder,
    check: &Check,
    probed: i64,
    provenance: &Provenance,
) -> SlowPathArguments {
    let Address { base, offset, .. } = &check.address;
    let is_from_base = provenance.origin(&check.address).is_some();
    let rest = offset.wrapping_sub(probed);
    let address = if base.terms.is_empty() {
        Sum { base: base.root, index: None, offset: *offset }
    } else if is_from_base {
        Sum { base: base.root, index: Some(base.build_offset(builder, probed)), offset: rest }
    } else {
        Sum { base: base.build(builder, probed), index: None, offset: rest }
    };
    let (size, direction) = (builder.word(check.size), check.access.direction);
    SlowPathArguments { address, size, direction, provenance: provenance.strength(&check.address) }
}

/// The offset whose shadow byte can clear the group, and that byte if it is already loaded.
fn place_probe(first: &Check, group: &Group, available: &AvailableChecks) -> (i128, Option<Value>) {
    let base = &first.address.base;
    let can_clear = |from| from <= group.span.start && group.span.end - from <= MAX_SPAN as i128;
    if let Some(probe) = available.probes(base).find(|probe| can_clear(probe.offset)) {
        return (probe.offset, Some(probe.byte));
    }
    // Measuring from the start of the struct lets its other fields share the byte, and sees a
    // redzone that the offset would jump. `a[i + 1]` has no such start: `a[i]` may lie outside.
    let is_field = base.terms.iter().all(|&(_, scale)| group.span.end <= scale.into());
    (if is_field && can_clear(0) { 0 } else { group.span.start }, None)
}

/// The alignment, up to a granule, that an access implies for another offset from its base.
fn alignment_at(check: &Check, offset: i128) -> u64 {
    let distance = (i128::from(check.address.offset) - offset) as u64;
    1 << (check.access.alignment | distance | GRANULE as u64).trailing_zeros()
}

impl<'a> Plan<'a> {
    fn of(
        inserter: &mut Inserter,
        builder: &Builder,
        cluster: &'a Cluster,
        group: &'a Group,
    ) -> Self {
        let Inserter { available, provenance, cold_blocks, .. } = inserter;
        let first = cluster.first_of(group);
        let (offset, known_byte) = place_probe(first, group, available);
        let position = Position { builder, available };
        let bounds =
            provenance.bounds_for_probe(position, &first.address, offset as i64, cold_blocks);
        Plan { group, first, offset, known_byte, bounds }
    }

    fn bytes(&self) -> u64 {
        (self.group.span.end - self.offset) as u64
    }

    fn address(&self, builder: &Builder) -> Value {
        self.first.address.base.build(builder, self.offset as i64)
    }

    /// The probe's offset from the root, for an access that has an origin.
    fn index(&self, builder: &Builder, access: &SlowPathArguments) -> Value {
        access.address.index.unwrap_or(builder.word(self.offset as u64))
    }

    fn extent(&self) -> Option<Extent> {
        self.bounds?.extent
    }

    fn span(&self) -> Span<'a> {
        Span { base: &self.first.address.base, offset: self.offset as i64, bytes: self.bytes() }
    }

    fn exceeds_limit(&self, builder: &Builder) -> Option<Value> {
        let (bounds, base) = (self.bounds?, &self.first.address.base);
        Some(bounds.on(|| base.build_offset(builder, self.offset as i64))?.fails(builder))
    }
}

impl<'a> Probed<'a> {
    fn all(
        builder: &Builder,
        shadow: Shadow,
        cluster: &Cluster,
        plans: impl IntoIterator<Item = &'a Plan<'a>>,
    ) -> Vec<Self> {
        let probe = |plan: &'a Plan| {
            builder.set_location(site::of(&plan.first.access));
            let members = plan.group.members.iter().map(|&member| &cluster.checks[member]);
            let alignment = members.map(|check| alignment_at(check, plan.offset)).max();
            let byte =
                plan.known_byte.unwrap_or_else(|| shadow.load(builder, plan.address(builder)));
            Probed { plan, byte, slack: GRANULE as u64 - alignment.unwrap_or(1) }
        };
        plans.into_iter().map(probe).collect()
    }

    /// The conditions that fail the group if its address has the worst place in its granule. They need
    /// only the shadow byte, and not the address.
    fn worst_case_failures(&self, builder: &Builder) -> impl Iterator<Item = Value> {
        let limit = self.byte.ty().constant(MAX_DISTANCE as u64 - self.plan.bytes() - self.slack);
        once(builder.compare(self.byte, Predicate::Above, limit))
            .chain(self.plan.exceeds_limit(builder))
    }

    /// The conditions that fail the group at its real place in its granule.
    fn exact_failures(&self, builder: &Builder) -> impl Iterator<Item = Value> {
        let used = Shadow::distance_used(builder, self.byte, self.plan.address(builder));
        let limit = builder.word(MAX_DISTANCE as u64 - self.plan.bytes());
        once(builder.compare(used, Predicate::Above, limit)).chain(self.plan.exceeds_limit(builder))
    }
}
