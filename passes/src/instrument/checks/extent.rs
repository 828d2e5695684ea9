//! Compares an access with the addressable extent of its root, in place of reading the shadow.
//!
//! A loop starts with the extent that the runtime can find at once. If its accesses keep falling
//! outside, it asks for a longer one. The runtime may then walk the shadow, at a cost in proportion to
//! the misses so far. A longer extent is as sound as the first, since it is found in the same epoch.

use std::mem::offset_of;

use coretrace_abi::memo::Memo;
use coretrace_abi::symbols::WIDEN;
use rustc_hash::FxHashMap;

use super::bounds::Extent;
use super::memo;
use crate::analysis::address::Base;
use crate::backend::Backend;
use crate::ir::{Builder, Predicate, Value};

/// The bytes that a group of accesses spans.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub base: &'a Base,
    pub offset: i64,
    pub bytes: u64,
}

/// Accesses that end `end` bytes after a multiple of `scale`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    scale: u64,
    end: u64,
}

/// The variables that say how many accesses of one shape fit in an extent, by its bytes and that shape.
/// With these, a loop compares its indexes as they are.
#[derive(Default)]
pub struct Counts(FxHashMap<(Value, Shape), Value>);

pub struct Comparison<'a> {
    /// Whether the span may lie outside the extent.
    pub misses: Value,
    span: Span<'a>,
    memo: Option<Value>,
    count: Option<(Value, Shape)>,
}

impl Counts {
    pub fn compare<'a>(
        &mut self,
        builder: &Builder,
        extent: Extent,
        span: Span<'a>,
    ) -> Comparison<'a> {
        let (bytes, memo, read_in) = match extent {
            Extent::Constant(size) => (builder.word(size), None, None),
            Extent::Remembered { memo, bytes, read_in } => (bytes, Some(memo), read_in),
        };
        let Some(preheader) = read_in else {
            return Comparison { misses: span.exceeds(builder, bytes), span, memo, count: None };
        };
        let (index, shape) = span.as_index(builder);
        let variable = *self.0.entry((bytes, shape)).or_insert_with(|| {
            let start = Builder::at_start(preheader.function());
            let (variable, outside) =
                (*start.alloca(start.word(8), 8), Builder::before(preheader.terminator()));
            outside.store(shape.count_in(&outside, bytes), variable).mark_unchecked();
            variable
        });
        let count = builder.load_unchecked(index.ty(), variable);
        let misses = builder.compare(index, Predicate::AtLeast, count);
        Comparison { misses, span, memo, count: Some((variable, shape)) }
    }
}

impl Comparison<'_> {
    /// Counts a miss, and gives the condition that it is time to [`widen`](Self::widen).
    pub fn count_miss(&self, builder: &Builder) -> Option<Value> {
        let field = memo::field(builder, self.memo?, offset_of!(Memo, misses_left));
        let before = builder.load_unchecked(builder.module.int_type(64), field);
        let left = builder.sub(before, builder.word(1));
        builder.store(left, field).mark_unchecked();
        Some(builder.compare(left, Predicate::Less, builder.word(0)))
    }

    pub fn widen(&self, builder: &Builder, backend: &dyn Backend) {
        let (Some(memo), Span { base, offset, .. }) = (self.memo, self.span) else { return };
        backend.call_rarely(builder, WIDEN, &[memo, base.root, base.build_offset(builder, offset)]);
        if let Some((variable, shape)) = self.count {
            let bytes = memo::load(builder, memo, offset_of!(Memo, extent));
            builder.store(shape.count_in(builder, bytes), variable).mark_unchecked();
        }
    }
}

impl Span<'_> {
    fn as_index(self, builder: &Builder) -> (Value, Shape) {
        if let &[(index, scale @ 1..)] = &self.base.terms[..]
            && let Ok(offset) = u32::try_from(self.offset)
        {
            let shape = Shape { scale: scale as u64, end: u64::from(offset) + self.bytes };
            return (builder.to_signed_word(index), shape);
        }
        (self.base.build_offset(builder, self.offset), Shape { scale: 1, end: self.bytes })
    }

    fn exceeds(self, builder: &Builder, extent: Value) -> Value {
        let Span { base, offset, bytes } = self;
        let beyond = |offset| {
            builder.compare(base.build_offset(builder, offset), Predicate::AtLeast, extent)
        };
        let last = beyond(offset.wrapping_add_unsigned(bytes - 1));
        // A range that is aligned to its own size cannot start before the root and end after it.
        let mut steps = base.terms.iter().map(|&(_, scale)| scale).chain([offset]);
        let is_aligned =
            bytes.is_power_of_two() && steps.all(|step| (step as u64).is_multiple_of(bytes));
        if is_aligned { last } else { builder.or(last, beyond(offset)) }
    }
}

impl Shape {
    /// For how many indexes, from zero, `index * scale + end` is within the extent.
    fn count_in(self, builder: &Builder, extent: Value) -> Value {
        let Shape { scale, end } = self;
        let spare = builder.add(extent, builder.word(scale.wrapping_sub(end)));
        let count = builder.divide(spare, builder.word(scale));
        if end <= scale {
            return count;
        }
        let has_any = builder.compare(extent, Predicate::AtLeast, builder.word(end));
        builder.select(has_any, count, builder.word(0))
    }
}
