//! Ends the poison on a thread's stack with the call whose frame it is in.
//!
//! A `vfork` child, a `longjmp` or a throw can leave a frame without running the code that would have
//! unpoisoned it. So each thread remembers whose its poison is, and looks again before a report.

use std::cell::Cell;
use std::ops::Range;

use crate::base::backtrace::{self, Activation, is_on_own_stack};
use crate::memory::poison;
use crate::sys::cpu::stack_pointer;
use crate::sys::tls::{Slot, ThreadLocal};

/// The calls that have poisoned parts of their frames. The poison of one that no longer fits simply
/// stays.
struct Owners {
    records: [Cell<Record>; 4],
    oldest: Cell<u8>,
}

// SAFETY: the slot is this module's, and all zeroes are its first value.
const OWNERS: ThreadLocal<Owners> = unsafe { ThreadLocal::new(Slot::StackPoisonOwners) };

#[derive(Clone, Copy, Default)]
struct Record {
    /// The bounds of all that the owner has poisoned.
    start: usize,
    end: usize,
    return_slot: usize,
    returns_to: usize,
    code: usize,
}

impl Record {
    fn is_of(&self, activation: &Activation) -> bool {
        (self.return_slot, self.returns_to) == (activation.return_slot, activation.returns_to)
            && activation.runs(self.code)
    }

    fn overlaps(&self, range: &Range<usize>) -> bool {
        self.start < range.end && range.start < self.end
    }
}

fn unpoison(record: &Cell<Record>) {
    let Record { start, end, .. } = record.take();
    poison::unpoison(start, end - start);
}

/// Call before `range` is poisoned. Says whether it is in a frame of this thread.
pub fn note(range: Range<usize>) -> bool {
    if !is_on_own_stack(range.start) {
        return false;
    }
    let Some(owner) = backtrace::activation_holding(range.start) else { return false };
    let Owners { records, oldest } = &*OWNERS;
    let (mut start, mut end) = (range.start, range.end.min(owner.frame.end));
    for record in records.iter().filter(|record| record.get().overlaps(&owner.frame)) {
        if record.get().is_of(&owner) {
            let earlier = record.take();
            (start, end) = (start.min(earlier.start), end.max(earlier.end));
        } else {
            unpoison(record);
        }
    }
    let place = records.iter().find(|record| record.get().end == 0).unwrap_or_else(|| {
        &records[usize::from(oldest.replace(oldest.get().wrapping_add(1))) % records.len()]
    });
    let (return_slot, returns_to) = (owner.return_slot, owner.returns_to);
    place.set(Record { start, end, return_slot, returns_to, code: owner.resumes_at });
    true
}

/// Unpoisons `bad` if the call that poisoned it has ended, and says whether that was so.
pub fn clear_if_stale(bad: usize) -> bool {
    let mut records = OWNERS.records.iter();
    let Some(record) = records.find(|record| record.get().overlaps(&(bad..bad + 1))) else {
        return false;
    };
    let is_stale = match backtrace::activation_holding(bad) {
        Some(current) => !record.get().is_of(&current),
        None => is_on_own_stack(bad) && bad < stack_pointer(),
    };
    if is_stale {
        unpoison(record);
    }
    is_stale
}
