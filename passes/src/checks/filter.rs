//! The inline test for short accesses: `shadow + (address & 7) <= MAX_DISTANCE - bytes`.

use std::iter::once;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, MAX_SPAN};

use super::address::Address;
use super::bounds::Bounds;
use super::cover::Cover;
use super::detour::Detours;
use super::guard::{self, Bound, Question, ShadowBound, Sum};
use super::merge::{Check, Cluster, Group};
use super::provenance::{Place, Provenance};
use super::{shadow, site};
use crate::ir::{Builder, Predicate, Value};

/// A shadow byte that was loaded for the address at `offset` from some base.
#[derive(Clone, Copy)]
pub struct Probe {
    offset: i128,
    byte: Value,
}

/// A group's question: are all bytes addressable from `offset` to the group's end?
struct Plan<'a> {
    group: &'a Group,
    first: &'a Check,
    offset: i128,
    known: Option<Value>,
    bounds: Option<Bounds>,
}

/// A plan with its shadow byte.
struct Test<'a> {
    plan: &'a Plan<'a>,
    byte: Value,
    /// How far into its granule the probed address can be.
    slack: u64,
}

impl Cluster {
    fn first_of(&self, group: &Group) -> &Check {
        &self.checks[group.members[0]]
    }
}

pub fn guard(
    cluster: &Cluster,
    cover: &mut Cover,
    provenance: &mut Provenance,
    detours: &mut Detours,
) {
    let position = cluster.checks[0].access.inst;
    let builder = Builder::before(position);
    builder.set_location(site::of(&cluster.checks[0].access));
    let plans: Vec<Plan> = (cluster.groups.iter())
        .map(|group| {
            let first = cluster.first_of(group);
            let (offset, known) = place_probe(first, group, cover);
            let place = Place { builder: &builder, block: position.block(), cover };
            let bounds = provenance.bounds_for_probe(place, &first.address, offset as i64, detours);
            Plan { group, first, offset, known, bounds }
        })
        .collect();

    let (tests, mut detour);
    if let ([plan], [check]) = (&plans[..], &cluster.checks[..])
        && provenance.origin(&check.address).is_some()
        && let Some(last) = plan.bounds.and_then(|bounds| bounds.last_fixed_start(plan.bytes()))
    {
        let question = question(&builder, check, plan.offset as i64, provenance);
        let bound = Bound { value: plan.index(&builder, &question), limit: builder.word(last) };
        guard::ask_unless(&builder, &[bound], None, question);
        return;
    } else if plans.iter().all(|plan| plan.bounds.is_some_and(|bounds| bounds.has_room())) {
        // A root that is not the start of a heap block has no room, and goes on to the filter.
        detour =
            detours.add(any(&builder, plans.iter().filter_map(|plan| plan.exceeds_room(&builder))));
        tests = Test::all(&detour.builder, cluster, &plans);
        let failed =
            any(&detour.builder, tests.iter().flat_map(|test| test.quick(&detour.builder)));
        detour.leave_unless(failed);
    } else if let ([plan], [_]) = (&plans[..], &cluster.checks[..]) {
        return plan.guard_alone(&builder, cover, provenance);
    } else {
        tests = Test::all(&builder, cluster, &plans);
        for Test { plan, byte, .. } in tests.iter().filter(|test| test.plan.known.is_none()) {
            cover.add_probe(&plan.first.address.base, Probe { offset: plan.offset, byte: *byte });
        }
        detour = detours.add(any(&builder, tests.iter().flat_map(|test| test.quick(&builder))));
    }
    if tests.iter().any(|test| test.slack > 0) {
        let failed =
            any(&detour.builder, tests.iter().flat_map(|test| test.exact(&detour.builder)));
        detour.leave_unless(failed);
    }
    for check in &cluster.checks {
        detour.builder.set_location(site::of(&check.access));
        guard::ask(&detour.builder, question(&detour.builder, check, 0, provenance));
    }
}

/// Takes the address apart at `probed`, so that the parts are values that the test needs anyway.
fn question(builder: &Builder, check: &Check, probed: i64, provenance: &Provenance) -> Question {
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
    Question { address, size, direction, provenance: provenance.strength(&check.address) }
}

fn any(builder: &Builder, failures: impl Iterator<Item = Value>) -> Value {
    failures.reduce(|a, b| builder.or(a, b)).expect("a cluster has a group")
}

/// The offset whose shadow byte can clear the group, and that byte if it is already loaded.
fn place_probe(first: &Check, group: &Group, cover: &Cover) -> (i128, Option<Value>) {
    let base = &first.address.base;
    let reaches = |from| from <= group.span.start && group.span.end - from <= MAX_SPAN as i128;
    if let Some(probe) = cover.probes(base).find(|probe| reaches(probe.offset)) {
        return (probe.offset, Some(probe.byte));
    }
    // Measuring from the start of the struct lets its other fields share the byte, and sees a
    // redzone that the offset would jump. `a[i + 1]` has no such start: `a[i]` may lie outside.
    let is_field = base.terms.iter().all(|&(_, scale)| group.span.end <= scale.into());
    (if is_field && reaches(0) { 0 } else { group.span.start }, None)
}

/// The alignment, up to a granule, that an access implies for another offset from its base.
fn alignment_at(check: &Check, offset: i128) -> u64 {
    let distance = (i128::from(check.address.offset) - offset) as u64;
    1 << (check.access.alignment | distance | GRANULE as u64).trailing_zeros()
}

impl Plan<'_> {
    fn bytes(&self) -> u64 {
        (self.group.span.end - self.offset) as u64
    }

    fn address(&self, builder: &Builder) -> Value {
        self.first.address.base.build(builder, self.offset as i64)
    }

    /// For a check that shares its filter with no other.
    fn guard_alone(&self, builder: &Builder, cover: &mut Cover, provenance: &Provenance) {
        let Plan { first: check, offset, .. } = *self;
        let question = question(builder, check, offset as i64, provenance);
        let shadow = ShadowBound {
            lead: (i128::from(check.address.offset) - offset) as u8,
            byte: self.known,
            limit: MAX_DISTANCE as u64 - self.bytes(),
            slack: GRANULE as u64 - alignment_at(check, offset),
        };
        let bounds = self.bounds.and_then(|bounds| bounds.on(|| self.index(builder, &question)));
        if let Some(byte) = guard::ask_unless(builder, bounds.as_slice(), Some(shadow), question) {
            cover.add_probe(&check.address.base, Probe { offset, byte });
        }
    }

    /// The probe's offset from the root, for a question that has an origin.
    fn index(&self, builder: &Builder, question: &Question) -> Value {
        question.address.index.unwrap_or(builder.word(self.offset as u64))
    }

    fn exceeds_room(&self, builder: &Builder) -> Option<Value> {
        self.bounds?.exceeds_room(
            builder,
            &self.first.address.base,
            self.offset as i64,
            self.bytes(),
        )
    }

    fn strays(&self, builder: &Builder) -> Option<Value> {
        let (bounds, base) = (self.bounds?, &self.first.address.base);
        Some(bounds.on(|| base.build_offset(builder, self.offset as i64))?.fails(builder))
    }
}

impl<'a> Test<'a> {
    fn all(builder: &Builder, cluster: &Cluster, plans: &'a [Plan]) -> Vec<Test<'a>> {
        let test = |plan: &'a Plan| {
            builder.set_location(site::of(&plan.first.access));
            let members = plan.group.members.iter().map(|&member| &cluster.checks[member]);
            let alignment = members.map(|check| alignment_at(check, plan.offset)).max();
            let byte = plan.known.unwrap_or_else(|| shadow::load(builder, plan.address(builder)));
            Test { plan, byte, slack: GRANULE as u64 - alignment.unwrap_or(1) }
        };
        plans.iter().map(test).collect()
    }

    /// Assumes the worst place in the granule, so it needs the shadow byte alone.
    fn quick(&self, builder: &Builder) -> impl Iterator<Item = Value> {
        let limit = self.byte.ty().constant(MAX_DISTANCE as u64 - self.plan.bytes() - self.slack);
        once(builder.compare(self.byte, Predicate::Above, limit)).chain(self.plan.strays(builder))
    }

    fn exact(&self, builder: &Builder) -> impl Iterator<Item = Value> {
        let used = shadow::reach_used(builder, self.byte, self.plan.address(builder));
        let limit = builder.word(MAX_DISTANCE as u64 - self.plan.bytes());
        once(builder.compare(used, Predicate::Above, limit)).chain(self.plan.strays(builder))
    }
}
