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
    /// Whether only the first enabled lane counts, because the others may be anywhere by design.
    pub is_first_fault: bool,
}

#[derive(Clone, Copy)]
pub enum Layout {
    /// Lane `i` is element `i` after the pointer.
    Consecutive,
    /// The same, but there are so many lanes for each 16 bytes of the vector length.
    Scalable,
    /// So many scalable vectors follow each other, and the mask is a counter that spans them all.
    Counted { vectors: u32 },
    /// One whole row of SME's array, which lies so many rows past the pointer.
    Row { number: Value },
    /// The enabled lanes follow each other, with no gaps.
    Packed,
    /// The pointer is a vector, with an address for each lane.
    Pointers,
    /// Lane `i` is at `pointer + indices[i] * scale`.
    Indexed { indices: Value, scale: Value },
    /// There are as many lanes as for `Scalable`, each with an address of its own.
    Scattered(Scatter),
}

/// Lane `i` is at `pointer + indices[i] * scale + offset`.
#[derive(Clone, Copy)]
pub struct Scatter {
    pub indices: Value,
    pub is_signed: bool,
    pub scale: u64,
    pub offset: Option<Value>,
}

impl Scatter {
    pub fn of_addresses(addresses: Value, offset: Option<Value>) -> Scatter {
        Scatter { indices: addresses, is_signed: false, scale: 1, offset }
    }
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
    if data.is_scalable() {
        let lanes = scalable_lanes(data, Some(call.operand(mask)), module)?;
        return match shape {
            Shape::Plain(Layout::Consecutive) => access(pointer, direction, Extent::Lanes(lanes)),
            Shape::Plain(Layout::Pointers) => {
                let scatter = Scatter::of_addresses(call.operand(pointer), None);
                Some(scattered(call, direction, None, lanes, scatter))
            }
            _ => None,
        };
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
    let mask = Some(call.operand(mask));
    access(
        pointer,
        direction,
        Extent::Lanes(Lanes { count, lane_size, layout, mask, is_first_fault: false }),
    )
}

/// With no pointer, the indices are whole addresses.
pub fn scattered(
    call: Call,
    direction: Direction,
    pointer: Option<Value>,
    lanes: Lanes,
    scatter: Scatter,
) -> Access {
    let pointer = pointer.unwrap_or(call.module().pointer_type().zero());
    let extent = Extent::Lanes(Lanes { layout: Layout::Scattered(scatter), ..lanes });
    Access { inst: *call, pointer, direction, extent, alignment: 1 }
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
        is_first_fault: false,
    })
}

/// Lanes of a few bits are packed into shared bytes, and have no address of their own.
fn whole_bytes(lane: Type, size: u64) -> Option<u64> {
    lane.integer_bits().is_none_or(|bits| bits % 8 == 0).then_some(size)
}

impl Lanes {
    /// The lane's size in bytes if the mask enables it, else zero.
    pub fn bytes_touched(&self, builder: &Builder, lane: Value) -> Value {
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
