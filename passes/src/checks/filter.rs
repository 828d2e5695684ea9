//! The inline test for short accesses: `shadow + (address & 7) <= REACH - bytes`.

use coretrace_abi::shadow::{GRANULE, MAX_SPAN, REACH};

use super::cover::Cover;
use super::detour::Detours;
use super::merge::{Check, Cluster, Group};
use super::provenance::Provenance;
use super::{shadow, site};
use crate::ir::{Builder, Predicate, Value};

/// A shadow byte that was loaded for the address at `offset` from some base.
#[derive(Clone, Copy)]
pub struct Probe {
    offset: i128,
    byte: Value,
}

/// A group's test: are `bytes` addressable from the probed address?
struct Test {
    probe: Probe,
    bytes: u64,
    /// How far into its granule the probed address can be.
    slack: u64,
}

pub fn guard(
    cluster: &Cluster,
    cover: &mut Cover,
    provenance: &mut Provenance,
    detours: &mut Detours,
) {
    let position = cluster.checks[0].access.inst;
    let builder = Builder::before(position);
    let first_of = |group: &Group| &cluster.checks[group.members[0]];
    let (mut tests, mut strays) = (Vec::new(), Vec::new());
    for group in &cluster.groups {
        let first = first_of(group);
        builder.set_location(site::of(&first.access));
        let probe = probe(&builder, first, group, cover);
        let members = group.members.iter().map(|&member| &cluster.checks[member]);
        let alignment = members.map(|check| alignment_at(check, probe.offset)).max();
        let slack = GRANULE as u64 - alignment.unwrap_or(1);
        tests.push(Test { probe, bytes: (group.span.end - probe.offset) as u64, slack });
        strays.extend(provenance.test_probe(
            &builder,
            position,
            &first.address,
            probe.offset as i64,
        ));
    }

    let any = |builder: &Builder, failures: Vec<Value>| {
        let all = failures.into_iter().chain(strays.iter().copied());
        all.reduce(|a, b| builder.or(a, b)).expect("a cluster has a group")
    };
    let mut detour = detours.add(any(&builder, tests.iter().map(|t| t.quick(&builder)).collect()));
    if tests.iter().any(|test| test.slack > 0) {
        let exact = tests.iter().zip(&cluster.groups);
        let exact = exact.map(|(test, group)| test.exact(&detour.builder, first_of(group)));
        let failed = any(&detour.builder, exact.collect());
        detour.leave_unless(failed);
    }
    for Check { access, address, size } in &cluster.checks {
        let pointer = address.base.build(&detour.builder, address.offset);
        detour.call_runtime(
            access,
            pointer,
            provenance.origin(address),
            detour.builder.word(*size),
        );
    }
}

/// Finds or loads a shadow byte that can clear the group. `first` is its first member.
fn probe(builder: &Builder, first: &Check, group: &Group, cover: &mut Cover) -> Probe {
    let base = &first.address.base;
    let reaches = |from| from <= group.span.start && group.span.end - from <= MAX_SPAN as i128;
    if let Some(probe) = cover.probes(base).find(|probe| reaches(probe.offset)) {
        return probe;
    }
    // Measuring from the start of the struct lets its other fields share the byte, and sees a
    // redzone that the offset would jump. `a[i + 1]` has no such start: `a[i]` may lie outside.
    let is_field = base.terms.iter().all(|&(_, scale)| group.span.end <= scale.into());
    let offset = if is_field && reaches(0) { 0 } else { group.span.start };
    let probe = Probe { offset, byte: shadow::load(builder, base.build(builder, offset as i64)) };
    cover.add_probe(base, probe);
    probe
}

/// The alignment, up to a granule, that an access implies for another offset from its base.
fn alignment_at(check: &Check, offset: i128) -> u64 {
    let distance = (i128::from(check.address.offset) - offset) as u64;
    1 << (check.access.alignment | distance | GRANULE as u64).trailing_zeros()
}

impl Test {
    /// Assumes the worst place in the granule, so it needs the shadow byte alone.
    fn quick(&self, builder: &Builder) -> Value {
        let limit = self.probe.byte.ty().constant(REACH as u64 - self.bytes - self.slack);
        builder.compare(self.probe.byte, Predicate::Above, limit)
    }

    fn exact(&self, builder: &Builder, member: &Check) -> Value {
        let probed = member.address.base.build(builder, self.probe.offset as i64);
        let used = shadow::reach_used(builder, self.probe.byte, probed);
        builder.compare(used, Predicate::Above, builder.word(REACH as u64 - self.bytes))
    }
}
