//! What is known of the object at a root.

use crate::backend::Bound;
use crate::ir::{Block, Value};

#[derive(Clone, Copy)]
pub struct Bounds {
    /// The greatest offset from the root that is not a provenance error, if any offset can be one.
    pub limit: Option<Value>,
    pub extent: Option<Extent>,
}

/// How many bytes from the root are known to be addressable right now.
#[derive(Clone, Copy)]
pub enum Extent {
    Constant(u64),
    Remembered {
        memo: Value,
        bytes: Value,
        /// The preheader at whose end `bytes` was read from the memo.
        read_in: Option<Block>,
    },
}

impl Bounds {
    pub fn limited_to(limit: Value) -> Bounds {
        Bounds { limit: Some(limit), extent: None }
    }

    /// The greatest offset at which `bytes` fit, if the extent is a constant.
    pub fn last_constant_start(&self, bytes: u64) -> Option<u64> {
        let Extent::Constant(size) = self.extent? else { return None };
        size.checked_sub(bytes)
    }

    /// Holds unless `offset` leaves the object that starts at the root.
    pub fn on(&self, offset: impl FnOnce() -> Value) -> Option<Bound> {
        self.limit.map(|limit| Bound { value: offset(), limit })
    }
}
