//! Inline tests for accesses of variable length, and for those made lane by lane.
//!
//! Their pointer may be wild when the length is zero or the lane is off, so it must not fault here.

use coretrace_abi::shadow::MAX_DISTANCE;
use coretrace_abi::slow_path;

use super::access::{Access, Extent};
use super::address::Address;
use super::cover::Cover;
use super::detour::Detours;
use super::guard::{self, Bound, Question, Sum};
use super::provenance::{self, Place, Provenance};
use super::vector::{Lanes, Layout};
use super::{shadow, site};
use crate::ir::{Builder, Value};

pub fn check(
    access: &Access,
    address: &Address,
    cover: &Cover,
    provenance: &mut Provenance,
    detours: &mut Detours,
) {
    let builder = Builder::before(access.inst);
    builder.set_location(site::of(access));
    let origin = provenance.origin(address);
    let strength = provenance.strength(address);
    let mut check_range = |pointer, origin: Option<Value>, length| {
        let mut question = question(&builder, access, pointer, origin, length);
        // A lane's own index is not part of the address that was judged.
        if pointer == access.pointer && strength == slow_path::Provenance::Certain {
            question.provenance = strength;
        }
        let mut bounds = Vec::from(within_reach(&builder, pointer, length));
        if let Some(offset) = question.address.index {
            let place = Place { builder: &builder, block: access.inst.block(), cover };
            bounds.extend(provenance.bounds(place, question.address.base, detours).on(|| offset));
        }
        guard::ask_unless(&builder, &bounds, None, question);
    };
    match access.extent {
        Extent::Short(_) => unreachable!("short accesses are merged"),
        Extent::Long(length) => check_range(access.pointer, origin, builder.to_word(length)),
        Extent::Lanes(lanes) => match lanes.layout {
            Layout::Consecutive => check_consecutive(&builder, access, origin, &lanes, detours),
            Layout::Packed => {
                let sizes = (0..lanes.count).map(|lane| lanes.bytes_touched(&builder, lane));
                let total = sizes.fold(builder.word(0), |sum, size| builder.add(sum, size));
                check_range(access.pointer, origin, total);
            }
            Layout::Pointers => (0..lanes.count).for_each(|lane| {
                let pointer = builder.freeze(builder.lane(access.pointer, lane));
                check_range(pointer, None, lanes.bytes_touched(&builder, lane));
            }),
            Layout::Indexed { indices, scale } => (0..lanes.count).for_each(|lane| {
                let index = builder.to_signed_word(builder.freeze(builder.lane(indices, lane)));
                let offset = builder.mul(index, builder.to_word(scale));
                let pointer = builder.advance(access.pointer, offset);
                check_range(pointer, origin, lanes.bytes_touched(&builder, lane));
            }),
        },
    }
}

/// Tests the whole vector, and looks at the mask only if that fails.
fn check_consecutive(
    builder: &Builder,
    access: &Access,
    origin: Option<Value>,
    lanes: &Lanes,
    detours: &mut Detours,
) {
    let start_of = |lane: u32| builder.word(u64::from(lane) * lanes.lane_size);
    let bounds = within_reach(builder, access.pointer, start_of(lanes.count));
    let [too_far, too_long] = bounds.map(|bound| bound.fails(builder));
    let builder = &detours.add(builder.or(too_far, too_long)).builder;
    for lane in 0..lanes.count {
        let pointer = builder.advance(access.pointer, start_of(lane));
        let size = lanes.bytes_touched(builder, lane);
        guard::ask(builder, question(builder, access, pointer, origin, size));
    }
}

fn question(
    builder: &Builder,
    access: &Access,
    pointer: Value,
    origin: Option<Value>,
    size: Value,
) -> Question {
    let base = origin.unwrap_or(pointer);
    let index = (base != pointer).then(|| provenance::offset(builder, pointer, base));
    let address = Sum { base, index, offset: 0 };
    Question {
        address,
        size,
        direction: access.direction,
        provenance: slow_path::Provenance::Likely,
    }
}

fn within_reach(builder: &Builder, pointer: Value, length: Value) -> [Bound; 2] {
    let byte = shadow::load_granule(builder, shadow::granule_of_any(builder, pointer));
    let end = builder.add(shadow::reach_used(builder, byte, pointer), length);
    // A length near 2^64 wraps `end`, so it is tested as well.
    [end, length].map(|value| Bound { value, limit: builder.word(MAX_DISTANCE as u64) })
}
