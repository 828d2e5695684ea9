//! What the program has said, on this thread, about the allocations that it is about to make.

use std::cell::Cell;

use crate::sys::cpu::Caller;
use crate::sys::tls::{Slot, ThreadLocal};

/// Checked code stores an encoded `UserCall` here just before a call that the user wrote.
// SAFETY: the slot is this module's, and zero is a valid number.
pub const USER_ALLOCATION: ThreadLocal<Cell<u8>> =
    unsafe { ThreadLocal::new(Slot::UserAllocation) };

/// Checked code's call into the C library, which keeps no frame pointers. It is zeroes outside one.
// SAFETY: the slot is this module's, and zeroes are a valid caller.
pub const LIBRARY_CALLER: ThreadLocal<Cell<Caller>> =
    unsafe { ThreadLocal::new(Slot::LibraryCaller) };

/// How many calls of `__lsan_disable` are in force.
// SAFETY: the slot is this module's, and zero is a valid number.
pub const LEAK_CHECK_DISABLED: ThreadLocal<Cell<u32>> =
    unsafe { ThreadLocal::new(Slot::LeakCheckDisabled) };
