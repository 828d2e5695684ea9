//! What a transform tells a back end about one check.

use coretrace_abi::slow_path::Provenance;
use coretrace_abi::symbols::Direction;
use coretrace_abi::virtual_calls::Site;

use crate::ir::{Builder, Predicate, Value};

/// The fast path of one access, with the call to make if it fails. It has at least one bound.
pub struct InlineCheck<'a> {
    pub bounds: &'a [Bound],
    pub shadow: Option<ShadowBound>,
    pub access: SlowPathArguments,
}

/// Holds unless `value` is above `limit`, as unsigned words.
#[derive(Clone, Copy)]
pub struct Bound {
    pub value: Value,
    pub limit: Value,
}

impl Bound {
    pub fn fails(self, builder: &Builder) -> Value {
        builder.compare(self.value, Predicate::Above, self.limit)
    }
}

/// Holds when `shadow + (address & 7) <= limit`, for a probed address at or just before the access.
#[derive(Clone, Copy)]
pub struct ShadowBound {
    /// How far the probed address lies before the access.
    pub lead: u8,
    /// The probed address's shadow byte, if that is already loaded.
    pub byte: Option<Value>,
    pub limit: u64,
    /// The most that the low bits are expected to add. They are looked at only if that much fails.
    pub slack: u64,
}

/// An access as the runtime is told of it.
#[derive(Clone, Copy)]
pub struct SlowPathArguments {
    pub address: Sum,
    pub size: Value,
    pub direction: Direction,
    pub provenance: Provenance,
}

impl SlowPathArguments {
    /// The address whose shadow byte the bound is about.
    pub(super) fn probed_by(self, bound: ShadowBound) -> Sum {
        Sum { offset: self.address.offset.wrapping_sub(bound.lead.into()), ..self.address }
    }
}

/// The address `base + index + offset`.
#[derive(Clone, Copy)]
pub struct Sum {
    pub base: Value,
    pub index: Option<Value>,
    pub offset: i64,
}

/// A virtual call that is about to be made.
pub struct VirtualCallCheck {
    pub site: Site,
    pub this: Value,
    /// The function's offset in the vtable, as a word.
    pub slot: Value,
    /// A string constant with the mangled name of the type that the call is made through.
    pub static_type: Value,
    /// A word that tells this site's entries in the cache from those of other sites.
    pub salt: u64,
}
