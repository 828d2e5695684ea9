//! Measures AArch64's scalable vectors at run time.

use crate::ir::{Builder, Type, Value};

/// The enabled lanes of a mask, as words. The numbers of the first and last mean nothing if there is none.
pub struct Enabled {
    pub count: Value,
    pub first: Value,
    pub last: Value,
}

fn intrinsic(builder: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    let parameters = Vec::from_iter(arguments.iter().map(|argument| argument.ty()));
    let signature = Type::function(result, &parameters);
    **builder.call(builder.module.function(&format!("llvm.{name}"), signature), arguments)
}

/// The lanes of a vector that has `least` for each 16 bytes of the vector length.
pub fn lane_count(builder: &Builder, least: u32) -> Value {
    let scale = intrinsic(builder, "vscale.i64", builder.module.int_type(64), &[]);
    builder.mul(scale, builder.word(least.into()))
}

/// The bytes in a row of SME's array. Outside streaming mode, a vector may have another length.
pub fn row_size(builder: &Builder) -> Value {
    **builder.assembly("rdsvl $0, #1", "=r", builder.module.int_type(64), &[])
}

fn mask_type(builder: &Builder, least: u32) -> Type {
    builder.module.int_type(1).scalable_vector(least)
}

/// The mask that a counter gives to one of the vectors that it spans.
pub fn mask_of_part(builder: &Builder, counter: Value, part: u32, least: u32) -> Value {
    let arguments = [counter, builder.module.int_type(32).constant(part.into())];
    let name = format!("aarch64.sve.pext.nxv{least}i1");
    intrinsic(builder, &name, mask_type(builder, least), &arguments)
}

/// Reads a mask as one of `least` lanes for each 16 bytes. Lanes that it did not have are off.
pub fn reinterpret(builder: &Builder, mask: Value, least: u32) -> Value {
    let (old, _) = mask.ty().scalable_lanes().expect("a mask");
    let convert = |way, lanes, result, mask| {
        let name = format!("aarch64.sve.convert.{way}.svbool.nxv{lanes}i1");
        intrinsic(builder, &name, mask_type(builder, result), &[mask])
    };
    if old == least { mask } else { convert("from", least, least, convert("to", old, 16, mask)) }
}

pub fn is_enabled(builder: &Builder, mask: Value, least: u32, lane: Value) -> Value {
    let mask = reinterpret(builder, mask, least);
    // LLVM 19 extracts the wrong bit from a mask of 16-byte lanes.
    if least == 1 {
        return is_enabled(builder, mask, 2, builder.add(lane, lane));
    }
    builder.lane(mask, lane)
}

pub fn enabled(builder: &Builder, mask: Value, least: u32) -> Enabled {
    let mask = reinterpret(builder, mask, least);
    // No instruction numbers lanes of 16 bytes.
    if least == 1 {
        let Enabled { count, first, last } = enabled(builder, mask, 2);
        let [first, last] = [first, last].map(|it| builder.shift_right(it, builder.word(1)));
        return Enabled { count, first, last };
    }
    let (module, bits) = (builder.module, 128 / least);
    let lane = module.int_type(bits);
    let operation = |name, result, arguments: &[Value]| {
        intrinsic(builder, &format!("aarch64.sve.{name}.nxv{least}i{bits}"), result, arguments)
    };
    let numbers =
        operation("index", lane.scalable_vector(least), &[0, 1].map(|n| lane.constant(n)));
    let [first, last] =
        ["uminv", "umaxv"].map(|name| builder.to_word(operation(name, lane, &[mask, numbers])));
    let counting = format!("aarch64.sve.cntp.nxv{least}i1");
    Enabled {
        count: intrinsic(builder, &counting, module.int_type(64), &[mask, mask]),
        first,
        last,
    }
}
