//! The intrinsics that access memory lane by lane.

use coretrace_abi::symbols::Direction::{self, Read, Write};

use super::access::{Access, Extent};
use crate::ir::{Builder, Call, Inst, Module, Opcode, Predicate, Type, Value};

#[derive(Clone, Copy)]
pub struct Lanes {
    pub count: u32,
    pub lane_size: u64,
    pub layout: Layout,
    /// With none, every lane is enabled.
    pub mask: Option<Value>,
}

#[derive(Clone, Copy)]
pub enum Layout {
    /// Lane `i` is element `i` after the pointer.
    Consecutive,
    /// The same, but there are so many lanes for each 16 bytes of the vector length.
    Scalable,
    /// The enabled lanes follow each other, with no gaps.
    Packed,
    /// The pointer is a vector, with an address for each lane.
    Pointers,
    /// Lane `i` is at `pointer + indices[i] * scale`.
    Indexed { indices: Value, scale: Value },
}

enum Shape {
    Plain(Layout),
    /// The operand positions of the indices; the scale is the last argument.
    Indexed(u32),
}

/// Name prefix, direction, position of the pointer, position of the mask, shape. The generic
/// intrinsics have no fixed mask position, as LLVM 22 dropped their alignment operand.
const INTRINSICS: &[(&str, Direction, u32, Option<u32>, Shape)] = &[
    ("masked.load.", Read, 0, None, Shape::Plain(Layout::Consecutive)),
    ("masked.store.", Write, 1, None, Shape::Plain(Layout::Consecutive)),
    ("masked.expandload.", Read, 0, Some(1), Shape::Plain(Layout::Packed)),
    ("masked.compressstore.", Write, 1, Some(2), Shape::Plain(Layout::Packed)),
    ("masked.gather.", Read, 0, None, Shape::Plain(Layout::Pointers)),
    ("masked.scatter.", Write, 1, None, Shape::Plain(Layout::Pointers)),
    ("aarch64.sve.ld1.", Read, 1, Some(0), Shape::Plain(Layout::Consecutive)),
    ("aarch64.sve.ldnt1.", Read, 1, Some(0), Shape::Plain(Layout::Consecutive)),
    ("aarch64.sve.st1.", Write, 2, Some(1), Shape::Plain(Layout::Consecutive)),
    ("aarch64.sve.stnt1.", Write, 2, Some(1), Shape::Plain(Layout::Consecutive)),
    ("x86.avx.maskload.", Read, 0, Some(1), Shape::Plain(Layout::Consecutive)),
    ("x86.avx2.maskload.", Read, 0, Some(1), Shape::Plain(Layout::Consecutive)),
    ("x86.avx.maskstore.", Write, 0, Some(1), Shape::Plain(Layout::Consecutive)),
    ("x86.avx2.maskstore.", Write, 0, Some(1), Shape::Plain(Layout::Consecutive)),
    ("x86.sse2.maskmov.dqu", Write, 2, Some(1), Shape::Plain(Layout::Consecutive)),
    ("x86.avx2.gather.", Read, 1, Some(3), Shape::Indexed(2)),
    ("x86.avx512.mask.gather", Read, 1, Some(3), Shape::Indexed(2)),
    ("x86.avx512.mask.scatter", Write, 0, Some(1), Shape::Indexed(2)),
];

/// The access that a vector intrinsic makes. `intrinsic` is the callee's name without `llvm.`.
pub fn access(call: Call, intrinsic: &str) -> Option<Access> {
    let module = call.module();
    let access = |pointer, direction, extent| {
        Some(Access {
            inst: *call,
            pointer: call.operand(pointer),
            direction,
            extent,
            alignment: 1,
        })
    };
    if matches!(intrinsic, "x86.sse3.ldu.dq" | "x86.avx.ldu.dq.256") {
        return access(0, Read, Extent::Short(module.store_size_of(call.ty())));
    }
    if let Some((direction, size)) = interleaved(call, intrinsic) {
        return access(call.argument_count() - 1, direction, Extent::Short(size));
    }
    let &(_, direction, pointer, mask, ref shape) =
        INTRINSICS.iter().find(|row| intrinsic.starts_with(row.0))?;
    let last = call.argument_count() - 1;
    let mask = mask.unwrap_or(if direction == Read { last - 1 } else { last });
    let data = match (direction, pointer, shape) {
        (Read, ..) => call.ty(),
        (Write, 0, Shape::Indexed(_)) => call.operand(3).ty(),
        (Write, 0, _) => call.operand(2).ty(),
        (Write, ..) => call.operand(0).ty(),
    };
    if data.is_scalable() && matches!(shape, Shape::Plain(Layout::Consecutive)) {
        let lanes = scalable_lanes(data, Some(call.operand(mask)), module)?;
        return access(pointer, direction, Extent::Lanes(lanes));
    }
    let mut count = data.lane_count()?;
    let layout = match *shape {
        Shape::Plain(layout) => layout,
        Shape::Indexed(position) => {
            count = count.min(call.operand(position).ty().lane_count()?);
            Layout::Indexed { indices: call.operand(position), scale: call.operand(last) }
        }
    };
    let lane_size = whole_bytes(data.element(), module.store_size_of(data.element()))?;
    access(
        pointer,
        direction,
        Extent::Lanes(Lanes { count, lane_size, layout, mask: Some(call.operand(mask)) }),
    )
}

/// What one of AArch64's loads and stores of several vectors does, such as `ld3`, `st1x2` or `ld4lane`.
fn interleaved(call: Call, intrinsic: &str) -> Option<(Direction, u64)> {
    let name = intrinsic.strip_prefix("aarch64.neon.")?.split('.').next()?;
    let (operation, form) = name.split_at_checked(2)?;
    let whole = form.trim_end_matches("lane").trim_end_matches('r');
    let count: u64 = whole.trim_start_matches("1x").parse().ok()?;
    let (direction, vector) = match operation {
        "ld" => (Read, call.ty().field(0)),
        "st" => (Write, call.operand(0).ty()),
        _ => return None,
    };
    let part = if whole == form { vector } else { vector.element() };
    Some((direction, count * call.module().store_size_of(part)))
}

/// The lanes of a scalable vector. A mask must be one that fits a predicate register.
pub fn scalable_lanes(data: Type, mask: Option<Value>, module: Module) -> Option<Lanes> {
    let (count, lane) = data.scalable_lanes()?;
    let lane_size = whole_bytes(lane, module.store_size_of(lane))?;
    (mask.is_none() || [2, 4, 8, 16].contains(&count)).then_some(Lanes {
        count,
        lane_size,
        layout: Layout::Scalable,
        mask,
    })
}

/// Lanes of a few bits are packed into shared bytes, and have no address of their own.
fn whole_bytes(lane: Type, size: u64) -> Option<u64> {
    lane.integer_bits().is_none_or(|bits| bits % 8 == 0).then_some(size)
}

impl Lanes {
    /// The lane's size in bytes if the mask enables it, else zero.
    pub fn bytes_touched(&self, builder: &Builder, lane: u32) -> Value {
        let Some(mask) = self.mask else { return builder.word(self.lane_size) };
        let mask = builder.lane(mask, lane);
        // x86 masks are in the sign bit, which is also the only bit of a generic mask.
        let bits = mask.ty().integer_bits().unwrap_or(self.lane_size as u32 * 8);
        let integer = builder.module.int_type(bits);
        let enabled =
            builder.compare(builder.bit_cast(mask, integer), Predicate::Less, integer.constant(0));
        builder.select(enabled, builder.word(self.lane_size), builder.word(0))
    }
}

/// For `p[2 * i]` the vectorizer loads whole strides and picks lanes from them. The gap that ends the
/// last stride is not the program's access, and may lie past its object. Returns the bytes before it.
pub fn strided_size(load: Inst) -> Option<u64> {
    let lanes = load.ty().lane_count().filter(|_| load.opcode() == Opcode::Load)?;
    let last_taken = |user: Value| {
        let mask = user.shuffle_mask().filter(|_| user.operand(0) == *load)?;
        let (stride, last) = (lanes as i32 / mask.len() as i32, *mask.last()?);
        let is_strided = stride > 1
            && (0..stride).contains(&mask[0])
            && mask.len() > 1
            && mask.windows(2).all(|pair| pair[1] - pair[0] == stride);
        is_strided.then_some(last as u64)
    };
    let lasts: Vec<u64> = load.users().map(last_taken).collect::<Option<_>>()?;
    let last = lasts.into_iter().max()?;
    let (module, element) = (load.module(), load.ty().element());
    let is_packed = module.size_of(element) * u64::from(lanes) != module.store_size_of(load.ty());
    (!is_packed).then(|| (last + 1) * module.size_of(element))
}
