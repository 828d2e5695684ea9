//! The intrinsics by which AArch64 code accesses memory.

use coretrace_abi::symbols::Direction::{self, Read, Write};

use super::access::{Access, Extent};
use super::vector::{self, Lanes, Layout, Scatter};
use crate::ir::{Call, Place};

/// `intrinsic` is the callee's name without `llvm.aarch64.`.
pub fn access(call: Call, intrinsic: &str) -> Option<Access> {
    let short = |pointer, (direction, size)| Access {
        inst: *call,
        pointer: call.operand(pointer),
        direction,
        extent: Extent::Short(size),
        alignment: 1,
    };
    // An exclusive store is not listed. It has its load's address, and a call between the two could
    // make it fail for ever.
    match Vec::from_iter(intrinsic.split('.'))[..] {
        ["ldxr" | "ldaxr", ..] => {
            let ty = call.attributes(Place::Parameter(0)).ty("elementtype")?;
            Some(short(0, (Read, call.module().store_size_of(ty))))
        }
        ["ldxp" | "ldaxp"] => Some(short(0, (Read, 16))),
        ["neon", name, ..] => {
            interleaved(call, name).map(|it| short(call.argument_count() - 1, it))
        }
        ["sve", name, ref form @ ..] => scalable(call, name, form),
        ["sme", name @ ("ldr" | "str"), "zt"] => Some(short(1, (direction_and_rest(name)?.0, 64))),
        ["sme", name, ..] => tile_slice(call, name),
        _ => None,
    }
}

fn direction_and_rest(name: &str) -> Option<(Direction, &str)> {
    let load = name.strip_prefix("ld").map(|rest| (Read, rest));
    load.or(name.strip_prefix("st").map(|rest| (Write, rest)))
}

/// What one of NEON's loads and stores of several vectors does, such as `ld3`, `st1x2` or `ld4lane`.
fn interleaved(call: Call, name: &str) -> Option<(Direction, u64)> {
    let (direction, form) = direction_and_rest(name)?;
    let whole = form.trim_end_matches("lane").trim_end_matches('r');
    let count: u64 = whole.trim_start_matches("1x").parse().ok()?;
    let vector = if direction == Read { call.ty().field(0) } else { call.operand(0).ty() };
    let part = if whole == form { vector } else { vector.element() };
    Some((direction, count * call.module().store_size_of(part)))
}

/// SME moves one row or column of its array at a time. The pointer is the second operand.
fn tile_slice(call: Call, name: &str) -> Option<Access> {
    let (direction, kind) = direction_and_rest(name)?;
    let (lane_size, layout, mask) = match kind {
        "r" => {
            // LLVM 16 has no operand for the number, and its pointer itself leads to the row.
            let own_row = call.module().int_type(32).zero();
            let number = if call.argument_count() > 2 { call.operand(2) } else { own_row };
            (1, Layout::Row { number }, None)
        }
        _ => {
            let size = ["1b", "1h", "1w", "1d", "1q"].iter().position(|&it| it == kind)?;
            (1 << size, Layout::Scalable, Some(call.operand(0)))
        }
    };
    let lanes =
        Lanes { count: 16 / lane_size as u32, lane_size, layout, mask, is_first_fault: false };
    let extent = Extent::Lanes(lanes);
    Some(Access { inst: *call, pointer: call.operand(1), direction, extent, alignment: 1 })
}

/// SVE's operands are the vectors to store, a mask, and then the parts of the address.
fn scalable(call: Call, name: &str, form: &[&str]) -> Option<Access> {
    let (direction, kind) = direction_and_rest(name)?;
    let vectors = match (kind, form) {
        (_, ["pn", count, ..]) => count.strip_prefix('x')?.parse().ok()?,
        ("1" | "nt1" | "ff1" | "1rq" | "1ro" | "1uwq" | "1wq" | "1udq" | "1dq", _) => 1,
        _ => kind.trim_end_matches('q').parse().ok()?,
    };
    let (data, mask) = match direction {
        Read if vectors > 1 => (call.ty().field(0), 0),
        Read => (call.ty(), 0),
        Write => (call.operand(0).ty(), vectors),
    };
    let lanes = vector::scalable_lanes(data, Some(call.operand(mask)), call.module())?;
    let lanes = Lanes { is_first_fault: kind == "ff1", ..lanes };
    let pointer = call.operand(mask + 1);
    if let ["gather" | "scatter", form @ ..] = form {
        let last = call.operand(mask + 2);
        let scale = if form.contains(&"index") { lanes.lane_size } else { 1 };
        // A lane of 16 bytes takes its address from the first of two words.
        let lanes = if kind == "1q" { Lanes { count: 2, lane_size: 16, ..lanes } } else { lanes };
        if form.contains(&"scalar") {
            let scatter = Scatter::of_addresses(pointer, Some(last));
            return Some(vector::scattered(call, direction, None, lanes, scatter));
        }
        let scatter =
            Scatter { indices: last, is_signed: !form.contains(&"uxtw"), scale, offset: None };
        return Some(vector::scattered(call, direction, Some(pointer), lanes, scatter));
    }
    let lanes = match kind {
        // These load 16 or 32 bytes, and repeat them.
        "1rq" => Lanes { layout: Layout::Consecutive, ..lanes },
        "1ro" => Lanes { layout: Layout::Consecutive, count: 2 * lanes.count, ..lanes },
        // These have one lane for each 16 bytes of the vector length.
        "1uwq" | "1wq" | "1udq" | "1dq" => Lanes { count: 1, ..lanes },
        "2q" | "3q" | "4q" => Lanes { count: 1, lane_size: 16 * u64::from(vectors), ..lanes },
        _ if form.contains(&"pn") => Lanes { layout: Layout::Counted { vectors }, ..lanes },
        _ => Lanes { lane_size: lanes.lane_size * u64::from(vectors), ..lanes },
    };
    Some(Access { inst: *call, pointer, direction, extent: Extent::Lanes(lanes), alignment: 1 })
}
