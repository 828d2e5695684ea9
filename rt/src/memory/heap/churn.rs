//! Learns which backtraces make the blocks that are released in bulk.
//!
//! Released blocks are not reused for a long time. If they lay among lasting ones, those would be
//! spread thinly over the caches and keep every page in memory. So each size has a second class,
//! for the backtraces that have been seen to churn. A wrong guess costs only that advantage.

use std::sync::atomic::Ordering::Relaxed;

use super::class::Class;
use super::slot::Slot;
use super::slot_set::Group;
use crate::base::depot::BacktraceId;
use crate::base::sync::AtomicBool;
use crate::sys::cpu::keep_branch;

/// A class churns if it makes up this fraction of a thread's latest releases.
const SHARE: usize = 32;

const CELLS: usize = 1 << 16;

/// Backtraces that share a cell share their fate.
static CHURNS: [AtomicBool; CELLS] = [const { AtomicBool::new(false) }; CELLS];

#[inline(always)]
fn cell(backtrace: BacktraceId) -> &'static AtomicBool {
    &CHURNS[backtrace.0 as usize % CELLS]
}

/// The class of that size for a block from this backtrace.
#[inline(always)]
pub fn sort(class: Class, backtrace: BacktraceId) -> Class {
    if !cell(backtrace).load(Relaxed) {
        return class;
    }
    // A branch lets the processor fetch the slot while it is still hashing the backtrace.
    keep_branch();
    class.for_churn()
}

/// Looks at one class's part of a batch of releases, before it enters the quarantine. Blaming the
/// last block soon finds every busy backtrace, as those that are found move out of the way.
pub fn learn(class: Class, released: &[Group], batch_bytes: usize) {
    let count = || released.iter().map(|group| group.len() as usize).sum::<usize>();
    if !class.is_for_churn()
        && let Some(last) = released.last()
        && count() * class.slot_size() >= batch_bytes / SHARE
        && let Some(index) = last.slots().last()
    {
        cell(Slot::new(class, index).allocation_backtrace()).store(true, Relaxed);
    }
}
