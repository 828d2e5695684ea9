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

pub fn enabled(builder: &Builder, mask: Value, least: u32) -> Enabled {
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
