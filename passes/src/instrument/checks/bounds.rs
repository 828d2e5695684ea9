//! What is known of the object at a root, and the compares that use it.

use crate::analysis::address::Base;
use crate::backend::Bound;
use crate::ir::{Block, Builder, Predicate, Value};

#[derive(Clone, Copy)]
pub struct Bounds {
    /// The greatest offset from the root that is not a provenance error, if any offset can be one.
    pub limit: Option<Value>,
    /// How many bytes from the root are known to be addressable right now.
    pub extent: Option<Value>,
    /// The preheader at whose end both were found.
    pub found_in: Option<Block>,
}

impl Bounds {
    pub fn has_extent(&self) -> bool {
        self.extent.is_some()
    }

    /// The greatest offset at which `bytes` fit, if the extent is a constant.
    pub fn last_constant_start(&self, bytes: u64) -> Option<u64> {
        (self.extent?.as_constant()? as u64).checked_sub(bytes)
    }

    /// Holds unless `offset` leaves the object that starts at the root.
    pub fn on(&self, offset: impl FnOnce() -> Value) -> Option<Bound> {
        self.limit.map(|limit| Bound { value: offset(), limit })
    }

    /// Whether the extent fails to clear `bytes` at `offset` from the base.
    pub fn exceeds_extent(
        &self,
        builder: &Builder,
        base: &Base,
        offset: i64,
        bytes: u64,
    ) -> Option<Value> {
        let extent = self.extent?;
        if let (Some(block), &[(index, scale @ 1..)]) = (self.found_in, &base.terms[..])
            && let Ok(offset) = u32::try_from(offset)
        {
            let outside = Builder::before(block.terminator());
            let count = fitting(&outside, extent, scale as u64, u64::from(offset) + bytes);
            return Some(builder.compare(builder.to_signed_word(index), Predicate::AtLeast, count));
        }
        let beyond = |offset| {
            builder.compare(base.build_offset(builder, offset), Predicate::AtLeast, extent)
        };
        let last = beyond(offset.wrapping_add_unsigned(bytes - 1));
        // A range that is aligned to its own size cannot start before the root and end after it.
        let mut steps = base.terms.iter().map(|&(_, scale)| scale).chain([offset]);
        let is_aligned =
            bytes.is_power_of_two() && steps.all(|step| (step as u64).is_multiple_of(bytes));
        Some(if is_aligned { last } else { builder.or(last, beyond(offset)) })
    }
}

/// For how many indexes, from zero, `index * scale + end` is within the extent.
fn fitting(builder: &Builder, extent: Value, scale: u64, end: u64) -> Value {
    let spare = builder.add(extent, builder.word(scale.wrapping_sub(end)));
    let count = builder.divide(spare, builder.word(scale));
    if end <= scale {
        return count;
    }
    let has_any = builder.compare(extent, Predicate::AtLeast, builder.word(end));
    builder.select(has_any, count, builder.word(0))
}
