//! The fast paths of accesses of variable length, and of those made lane by lane.
//!
//! Their pointer may be wild when the length is zero or the lane is off, so it must not fault here.

use coretrace_abi::slow_path;

use super::Inserter;
use super::provenance::{self, Position};
use crate::analysis::access::{Access, Extent};
use crate::analysis::address::Address;
use crate::analysis::site;
use crate::analysis::vector::{Lanes, Layout, Scatter};
use crate::backend::cold::ColdBlocks;
use crate::backend::scalable::{self, Enabled};
use crate::backend::{Backend, InlineCheck, SlowPathArguments, Sum};
use crate::ir::{Builder, Predicate, Value};

pub fn check(inserter: &mut Inserter, access: &Access, address: &Address) {
    let Inserter { context, available, provenance, cold_blocks, .. } = inserter;
    let backend = context.backend;
    let builder = Builder::before(access.inst);
    builder.set_location(site::of(access));
    let origin = provenance.origin(address);
    let strength = provenance.strength(address);
    let mut check_range = |pointer, origin: Option<Value>, length| {
        let mut arguments = arguments(&builder, access, pointer, origin, length);
        // A lane's own index is not part of the address that was judged.
        if pointer == access.pointer && strength == slow_path::Provenance::Certain {
            arguments.provenance = strength;
        }
        let mut bounds = Vec::from(backend.shadow().range_bounds(&builder, pointer, length));
        if let Some(offset) = arguments.address.index {
            let position = Position { builder: &builder, available };
            bounds.extend(provenance.bounds(position, &address.base, cold_blocks).on(|| offset));
        }
        let check = InlineCheck { bounds: &bounds, shadow: None, access: arguments };
        if is_long_call(access) {
            backend.check_beside_call(&builder, &check, cold_blocks);
        } else {
            backend.check_access(&builder, &check, cold_blocks);
        }
    };
    let numbers = |lanes: &Lanes| (0..lanes.count).map(|lane| builder.word(lane.into()));
    match access.extent {
        Extent::Short(_) => unreachable!("short accesses are merged"),
        Extent::Long(length) => check_range(access.pointer, origin, builder.to_word(length)),
        Extent::Lanes(lanes) => match lanes.layout {
            Layout::Consecutive => {
                check_consecutive(backend, &builder, access, origin, &lanes, cold_blocks)
            }
            Layout::Row { number } => {
                let size = scalable::row_size(&builder);
                let distance = builder.mul(builder.to_signed_word(number), size);
                check_range(builder.advance(access.pointer, distance), origin, size);
            }
            Layout::Scalable | Layout::Counted { .. } => {
                check_scalable(backend, &builder, access, origin, &lanes, cold_blocks)
            }
            Layout::Scattered(scatter) => {
                check_scattered(backend, &builder, access, origin, &lanes, scatter, cold_blocks)
            }
            Layout::Packed => {
                let sizes = numbers(&lanes).map(|lane| lanes.bytes_touched(&builder, lane));
                let total = sizes.fold(builder.word(0), |sum, size| builder.add(sum, size));
                check_range(access.pointer, origin, total);
            }
            Layout::Pointers => numbers(&lanes).for_each(|lane| {
                let pointer = builder.freeze(builder.lane(access.pointer, lane));
                check_range(pointer, None, lanes.bytes_touched(&builder, lane));
            }),
            Layout::Indexed { indices, scale } => numbers(&lanes).for_each(|lane| {
                let index = builder.to_signed_word(builder.freeze(builder.lane(indices, lane)));
                let offset = builder.mul(index, builder.to_word(scale));
                let pointer = builder.advance(access.pointer, offset);
                check_range(pointer, origin, lanes.bytes_touched(&builder, lane));
            }),
        },
    }
}

/// Whether the access is a copy or the like in optimized code. Its fast path fails for every long range.
fn is_long_call(access: &Access) -> bool {
    matches!(access.extent, Extent::Long(_))
        && access.inst.as_call().is_some()
        && !access.inst.block().function().has("optnone")
}

/// Checks the whole vector, and looks at the mask only if that fails.
fn check_consecutive(
    backend: &dyn Backend,
    builder: &Builder,
    access: &Access,
    origin: Option<Value>,
    lanes: &Lanes,
    cold_blocks: &mut ColdBlocks,
) {
    let start_of = |lane: u32| builder.word(u64::from(lane) * lanes.lane_size);
    let bounds = backend.shadow().range_bounds(builder, access.pointer, start_of(lanes.count));
    let [too_far, too_long] = bounds.map(|bound| bound.fails(builder));
    let builder = &cold_blocks.add(builder.or(too_far, too_long)).builder;
    for lane in 0..lanes.count {
        let pointer = builder.advance(access.pointer, start_of(lane));
        let size = lanes.bytes_touched(builder, builder.word(lane.into()));
        backend.call_slow_path(builder, arguments(builder, access, pointer, origin, size));
    }
}

/// Checks the whole vector. If that fails, it checks the enabled lanes: as one range if they adjoin, as
/// at the end of a loop, and otherwise one by one.
fn check_scalable(
    backend: &dyn Backend,
    builder: &Builder,
    access: &Access,
    origin: Option<Value>,
    lanes: &Lanes,
    cold_blocks: &mut ColdBlocks,
) {
    let bytes = |builder: &Builder, count| builder.mul(count, builder.word(lanes.lane_size));
    let vectors = if let Layout::Counted { vectors } = lanes.layout { vectors } else { 1 };
    let whole = bytes(builder, scalable::lane_count(builder, vectors * lanes.count));
    let bounds = backend.shadow().range_bounds(builder, access.pointer, whole);
    let [too_far, too_long] = bounds.map(|bound| bound.fails(builder));
    let mut cold = cold_blocks.add(builder.or(too_far, too_long));
    let check = |builder: &Builder, first, size| {
        let pointer = builder.advance(access.pointer, bytes(builder, first));
        backend.call_slow_path(builder, arguments(builder, access, pointer, origin, size));
    };
    let Some(mask) = lanes.mask else { return check(&cold.builder, builder.word(0), whole) };
    for part in 0..vectors {
        let builder = &cold.builder;
        let mask = match lanes.layout {
            Layout::Counted { .. } => scalable::mask_of_part(builder, mask, part, lanes.count),
            _ => mask,
        };
        let Enabled { count, first, last } = scalable::enabled(builder, mask, lanes.count);
        let is_any = builder.compare(count, Predicate::Unequal, builder.word(0));
        if lanes.is_first_fault {
            return check(builder, first, bytes(builder, builder.to_word(is_any)));
        }
        let is_sparse = builder.compare(builder.sub(last, first), Predicate::AtLeast, count);
        let has_gaps = builder.and(is_any, is_sparse);
        let (builder, lane) = &cold.count(first, builder.select(has_gaps, last, first));
        let one = builder.to_word(scalable::is_enabled(builder, mask, lanes.count, *lane));
        let number = builder.add(*lane, scalable::lane_count(builder, part * lanes.count));
        check(builder, number, bytes(builder, builder.select(has_gaps, one, count)));
    }
}

/// Checks each lane in a loop, since only the running program knows how many there are.
fn check_scattered(
    backend: &dyn Backend,
    builder: &Builder,
    access: &Access,
    origin: Option<Value>,
    lanes: &Lanes,
    Scatter { indices, is_signed, scale, offset }: Scatter,
    cold_blocks: &mut ColdBlocks,
) {
    let mask = scalable::reinterpret(builder, lanes.mask.expect("a mask"), lanes.count);
    let lanes = Lanes { mask: Some(mask), ..*lanes };
    let Enabled { count, first, last } = scalable::enabled(builder, mask, lanes.count);
    let last = if lanes.is_first_fault { first } else { last };
    let is_any = builder.compare(count, Predicate::Unequal, builder.word(0));
    let (builder, lane) = &cold_blocks.add(is_any).count(first, last);
    let index = builder.freeze(builder.lane(indices, *lane));
    let index = if is_signed { builder.to_signed_word(index) } else { builder.to_word(index) };
    let distance = builder.mul(index, builder.word(scale));
    let distance = offset.map_or(distance, |offset| builder.add(distance, offset));
    let (pointer, size) =
        (builder.advance(access.pointer, distance), lanes.bytes_touched(builder, *lane));
    let origin = origin.filter(|_| !access.pointer.is_null());
    let check = InlineCheck {
        bounds: &backend.shadow().range_bounds(builder, pointer, size),
        shadow: None,
        access: arguments(builder, access, pointer, origin, size),
    };
    backend.check_access(builder, &check, cold_blocks);
}

fn arguments(
    builder: &Builder,
    access: &Access,
    pointer: Value,
    origin: Option<Value>,
    size: Value,
) -> SlowPathArguments {
    let base = origin.unwrap_or(pointer);
    let index = (base != pointer).then(|| provenance::offset(builder, pointer, base));
    let address = Sum { base, index, offset: 0 };
    SlowPathArguments {
        address,
        size,
        direction: access.direction,
        provenance: slow_path::Provenance::Likely,
    }
}
