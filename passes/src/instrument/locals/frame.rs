//! Puts a function's fixed-size locals in one frame.

use coretrace_abi::shadow::Mark;
use coretrace_abi::variable::{describe, frame};

use super::paint::Painter;
use super::placement::{Entered, Placement, Shape, prologue_before};
use crate::analysis::locals::Local;
use crate::analysis::variables::{self, Marker};
use crate::backend::shadow::Shadow;
use crate::ir::{Builder, Function, Inst, Value};

/// From this size on, a variable also keeps its space on the real stack, untouched, so that runaway
/// recursion still ends at the stack's limit and not at that of memory.
const WORTH_RESERVING: u64 = 512;

pub fn build(
    function: Function,
    locals: &[Local],
    exits: &[Inst],
    placement: Placement,
    shadow: Shadow,
) {
    let (offsets, used) = lay_out(locals);
    let Some(class) = frame::class(used).filter(|_| !locals.is_empty()) else { return };
    let placed = || locals.iter().zip(offsets.iter().copied());
    let described: Vec<_> =
        placed().map(|(l, at)| variables::described(l.declaration(), at, l.size)).collect();
    let module = function.module();
    let description = module.add_string(describe(&described).as_bytes());

    let shape = Shape {
        description,
        class,
        extent: frame::extent(used),
        alignment: locals.iter().map(|local| local.alloca.alignment()).fold(16, u64::max),
        reserve: locals
            .iter()
            .map(|local| local.size)
            .filter(|&size| size >= WORTH_RESERVING)
            .max(),
    };
    let position = function.gather_static_allocas();
    let Entered { frame: base, owner, final_shadow } = placement.enter(position, &shape, shadow);

    let builder = prologue_before(position);
    let painter = Painter::new(&builder, shadow, base);
    let paint_at = |position: Inst, marker: Marker, offset: u64, size: u64| {
        let builder = Builder::before(position);
        let painter = Painter::new(&builder, shadow, base);
        match marker {
            Marker::Start => painter.variable(offset, size),
            Marker::End => painter.mark(offset, size, Mark::OutOfScope),
        }
    };
    for (local, offset) in placed() {
        if local.markers.is_empty() {
            painter.variable(offset, local.size);
        }
        for &(marker, at) in &local.markers {
            paint_at(at, marker, offset, local.size);
        }
    }
    // A `longjmp` can come back into a scope that has since been left.
    let returns_twice: Vec<_> = function.calls().filter(|call| call.has("returns_twice")).collect();
    for next in returns_twice.into_iter().filter_map(|call| call.continuation()) {
        let scoped = placed().filter(|(local, _)| !local.markers.is_empty());
        scoped.for_each(|(local, offset)| paint_at(next, Marker::Start, offset, local.size));
    }
    for &exit in exits {
        let builder = Builder::before(exit);
        Painter::new(&builder, shadow, base).repeat(final_shadow, shape.extent);
        builder.store(builder.word(0), base).make_release();
    }
    let addresses: Vec<Value> =
        offsets.iter().map(|&at| builder.advance(base, builder.word(at))).collect();
    for ((local, offset), address) in placed().zip(addresses) {
        local.alloca.describe_as_indirect(owner, offset);
        super::replace(local.alloca, address);
    }
}

/// Each local's offset, and the bytes used in all. A frame is at least as aligned as they are.
fn lay_out(locals: &[Local]) -> (Vec<u64>, u64) {
    let mut end = frame::FIRST_VARIABLE;
    let mut place = |local: &Local| {
        let offset = end.next_multiple_of(local.alloca.alignment());
        end = offset + frame::stride(local.size);
        offset
    };
    (locals.iter().map(&mut place).collect(), end)
}
