//! What released blocks count for against the quarantine's budget.

use std::ops::{Add, Sub};

use coretrace_abi::shadow::GRANULE;

use super::class::Class;
use super::slot::RECORD_SIZE;

/// Blocks leave the quarantine in cohorts, of which this many fill the budget.
pub const COHORTS: usize = 32;

/// What some released blocks count for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub sizes: usize,
    /// The memory that they keep, before any of it is given back.
    pub held: usize,
}

impl Load {
    pub const NONE: Load = Load { sizes: 0, held: 0 };

    #[inline(always)]
    pub fn of_slot(class: Class, size: usize) -> Load {
        Load { sizes: size, held: class.slot_size() + class.slot_size() / GRANULE + RECORD_SIZE }
    }
}

impl Add for Load {
    type Output = Load;

    #[inline(always)]
    fn add(self, other: Load) -> Load {
        Load { sizes: self.sizes + other.sizes, held: self.held + other.held }
    }
}

impl Sub for Load {
    type Output = Load;

    fn sub(self, other: Load) -> Load {
        Load { sizes: self.sizes - other.sizes, held: self.held - other.held }
    }
}
