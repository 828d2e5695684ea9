//! Finds the bytes that a function touches through each pointer, for checks of bounds that the shadow
//! does not show.

use coretrace_abi::libc_calls::Rule;
use coretrace_abi::symbols::{COPY_SIZE, Direction};

use super::libc_calls;
use crate::analysis::access::{self, Extent};
use crate::analysis::libc_calls::Library;
use crate::backend::runtime;
use crate::ir::{Builder, Function, Inst, Predicate, Value};

#[derive(Clone, Copy)]
pub struct Span {
    pub pointer: Value,
    /// A word.
    pub size: Value,
    pub direction: Direction,
}

impl Span {
    /// A new instruction that says whether the span leaves the `limit` bytes at `start`.
    pub fn leaves(self, builder: &Builder, start: Value, limit: u64) -> Value {
        let limit = builder.word(limit);
        let offset =
            builder.freeze(builder.sub(builder.to_word(self.pointer), builder.to_word(start)));
        let starts_outside = builder.compare(offset, Predicate::Above, limit);
        let ends_outside = builder.compare(self.size, Predicate::Above, builder.sub(limit, offset));
        builder.or(starts_outside, ends_outside)
    }
}

/// Calls `check` for each span, and each object that `objects_of` finds for its pointer and instruction.
pub fn for_each<Object>(
    function: Function,
    library: &Library,
    objects_of: impl Fn(Value, Inst) -> Vec<Object>,
    mut check: impl FnMut(&Builder, Span, &Object),
) {
    for inst in function.instructions().collect::<Vec<_>>() {
        // The size is computed only if it is needed.
        let mut visit = |position, pointer, direction, size: &dyn Fn(&Builder) -> Value| {
            let objects = objects_of(pointer, inst);
            if !objects.is_empty() {
                let builder = Builder::before(position);
                builder.set_location(inst.location());
                let span = Span { pointer, size: builder.to_word(size(&builder)), direction };
                objects.iter().for_each(|object| check(&builder, span, object));
            }
        };
        for access in access::of(inst).into_iter().chain(library.accesses(inst)) {
            let size = match access.extent {
                Extent::Short(size) => inst.module().int_type(64).constant(size),
                Extent::Long(length) => length,
                Extent::Lanes(_) => continue,
            };
            visit(inst, access.pointer, access.direction, &|_| size);
        }
        let Some(call) = library.recognize(inst) else { continue };
        if call.rules().iter().any(|rule| matches!(rule, Rule::Copy(_) | Rule::Append(_))) {
            visit(inst, call.argument(0), Direction::Write, &|builder| {
                let slots = libc_calls::reserve_slots(function, std::slice::from_ref(&call));
                let arguments = libc_calls::fill_slots(builder, &call, slots);
                **runtime::call(builder, COPY_SIZE, builder.module.int_type(64), &arguments)
            });
        }
        // How much the `sprintf` family wrote is known only afterwards.
        if let Some(Rule::Output(limit)) =
            call.rules().iter().find(|it| matches!(it, Rule::Output(_)))
            && let Some(next) = inst.next().filter(|_| !call.is_wide() && !call.call.is_must_tail())
        {
            visit(next, call.argument(0), Direction::Write, &|builder| {
                let mut size = builder.add(builder.to_signed_word(*inst), builder.word(1));
                if let Some(limit) = limit.map(|position| call.argument(position)) {
                    size =
                        builder.select(builder.compare(size, Predicate::Above, limit), limit, size);
                }
                libc_calls::unless_own(builder, &call, size, 0)
            });
        }
    }
}
