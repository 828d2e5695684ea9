//! Each thread's copies of the thread-local variables that have redzones.
//!
//! A copy is marked when the file that defines it first takes its address, as the C library may not
//! have allocated it before. Those in static TLS are also marked when a thread starts, for the sake of
//! other files. Every mark is on record, since it must go before its thread or its image does.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::lock::{self, Lock, RawLock};
use crate::memory::globals::{self, Global};
use crate::memory::object::Object;
use crate::memory::{header, shadow};
use crate::sys::tls::{Slot, ThreadLocal};
use crate::sys::{cpu, loader, thread};

struct Registry {
    /// For the record of each variable in static TLS, its distance from a thread pointer.
    offsets: BTreeMap<usize, usize>,
    /// The marked copies, by thread pointer and record.
    copies: BTreeMap<(usize, usize), Global>,
}

static REGISTRY: Lock<Registry> =
    Lock::new(Registry { offsets: BTreeMap::new(), copies: BTreeMap::new() });

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

// SAFETY: the slot is this module's, and all zeroes are its first value.
const IS_EXITING: ThreadLocal<Cell<bool>> = unsafe { ThreadLocal::new(Slot::IsExiting) };

pub fn lock() -> &'static RawLock {
    REGISTRY.raw()
}

impl Registry {
    /// # Safety
    /// The calling thread has the variable of this record at `start`.
    unsafe fn mark(&mut self, start: usize, record: usize) {
        // SAFETY: the caller's promise.
        let copy = unsafe { Global::placed_at(start, record) };
        copy.paint();
        self.copies.insert((cpu::thread_pointer(), record), copy);
    }

    fn clear(&mut self, is_gone: impl Fn(usize, usize) -> bool) {
        self.copies.retain(|&(thread, record), copy| {
            let is_gone = is_gone(thread, record);
            if is_gone {
                shadow::clear(copy.with_redzones.clone());
            }
            !is_gone
        });
    }
}

/// Marks the calling thread's copy, unless nothing would clear it again.
///
/// # Safety
/// The calling thread has the variable of this record at `start`.
pub unsafe fn reach(start: usize, record: usize) {
    if header::size_hint(start).is_none()
        && !IS_EXITING.get()
        && !lock::any_held()
        && thread::arm_exit_hook()
    {
        IS_IN_USE.store(true, Relaxed);
        // SAFETY: the caller's promise.
        REGISTRY.with(|registry| unsafe { registry.mark(start, record) });
    }
}

/// Call when the variable's image is loaded.
///
/// # Safety
/// The calling thread has the variable of this record at `start`.
pub unsafe fn add(start: usize, record: usize) {
    // SAFETY: the caller's promise.
    unsafe { reach(start, record) };
    if loader::is_loaded_at_start(record) {
        let offset = start.wrapping_sub(cpu::thread_pointer());
        REGISTRY.with(|registry| registry.offsets.insert(record, offset));
    }
}

pub fn remove(record: usize) {
    REGISTRY.with(|registry| {
        registry.offsets.remove(&record);
        registry.clear(|_, other| other == record);
    });
}

pub fn start_thread() {
    if IS_IN_USE.load(Relaxed) && thread::arm_exit_hook() {
        REGISTRY.with(|registry| {
            for (record, offset) in registry.offsets.clone() {
                // SAFETY: static TLS is laid out alike in every thread.
                unsafe { registry.mark(cpu::thread_pointer().wrapping_add(offset), record) };
            }
        });
    }
}

pub fn retire_thread() {
    // The destructors of the program's own keys may still use the variables.
    IS_EXITING.set(true);
    if IS_IN_USE.load(Relaxed) {
        let own = cpu::thread_pointer();
        REGISTRY.with(|Registry { copies, .. }| {
            while let Some((&key, copy)) = copies.range((own, 0)..=(own, usize::MAX)).next() {
                shadow::clear(copy.with_redzones.clone());
                copies.remove(&key);
            }
        });
    }
}

/// The child of a `fork` has one thread, and puts the memory of the others to new uses.
pub fn restart_in_child() {
    REGISTRY.with(|registry| registry.clear(|thread, _| thread != cpu::thread_pointer()));
}

pub fn variable_near(address: usize) -> Option<Object> {
    if !IS_IN_USE.load(Relaxed) {
        return None;
    }
    REGISTRY.with(|registry| globals::nearest(|| registry.copies.values().cloned(), address))
}
