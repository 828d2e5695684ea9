//! A mutex that never allocates and that can be held across `fork`.
//!
//! `lifecycle::fork` lists all locks in the order in which they may be taken.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;

use crate::base::sync::{AtomicU32, UnsafeCell, wait_while, wake_one};
use crate::sys::tls::{self, Slot, ThreadLocal};
use crate::sys::{interrupt, signal, thread};

const FREE: u32 = 0;
const HELD: u32 = 1;
const HELD_WITH_WAITERS: u32 = 2;

pub struct RawLock(AtomicU32);

impl RawLock {
    pub const fn new() -> RawLock {
        RawLock(AtomicU32::new(FREE))
    }

    /// Runs `body` with the lock held. It must not unwind; a panic in the runtime aborts.
    #[inline]
    pub fn holding<R>(&self, body: impl FnOnce() -> R) -> R {
        self.acquire();
        let result = body();
        // SAFETY: acquired above.
        unsafe { self.release() };
        result
    }

    #[inline]
    pub fn acquire(&self) {
        // Acquire pairs with the release below, and so publishes the protected data.
        if self.0.compare_exchange(FREE, HELD, Acquire, Relaxed).is_err() {
            self.acquire_contended();
        }
    }

    #[cold]
    fn acquire_contended(&self) {
        while self.0.swap(HELD_WITH_WAITERS, Acquire) != FREE {
            wait_while(&self.0, HELD_WITH_WAITERS);
        }
    }

    /// # Safety
    /// The caller acquired the lock, and no longer uses what it protects.
    #[inline]
    pub unsafe fn release(&self) {
        if self.0.swap(FREE, Release) == HELD_WITH_WAITERS {
            wake_one(&self.0);
        }
    }
}

struct HeldLocks {
    count: Cell<i8>,
    /// A scan asked the thread to stop while it held a lock.
    owes_a_stop: Cell<bool>,
}

// SAFETY: the slot is this module's, and all zeroes are its first value.
const HELD_LOCKS: ThreadLocal<HeldLocks> = unsafe { ThreadLocal::new(Slot::HeldLocks) };

#[inline(always)]
fn count_held(change: i8) {
    let HeldLocks { count, owes_a_stop } = &*HELD_LOCKS;
    // The fences keep the count in step for a signal handler.
    compiler_fence(SeqCst);
    count.set(count.get().wrapping_add(change));
    compiler_fence(SeqCst);
    if change < 0 && owes_a_stop.get() && count.get() == 0 {
        owes_a_stop.set(false);
        interrupt::send(thread::id());
    }
}

/// Has the handler that stops a thread for a scan run again, once the thread holds no lock.
pub fn interrupt_again_when_free() {
    HELD_LOCKS.owes_a_stop.set(true);
}

/// Whether this thread holds a lock, which outside the runtime means that a signal interrupted it.
#[inline]
pub fn any_held() -> bool {
    HELD_LOCKS.count.get() != 0
}

/// Whether the thread with these thread-locals holds a lock.
///
/// # Safety
/// That thread is stopped.
pub unsafe fn any_held_by(thread: tls::Block) -> bool {
    // SAFETY: the caller has stopped the thread.
    unsafe { HELD_LOCKS.of(thread) }.count.get() != 0
}

pub struct Lock<T> {
    raw: RawLock,
    data: UnsafeCell<T>,
}

// SAFETY: the data is reached only while the lock is held.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(data: T) -> Self {
        Lock { raw: RawLock::new(), data: UnsafeCell::new(data) }
    }

    #[inline]
    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        count_held(1);
        // SAFETY: the lock is held until `body` has returned.
        let result = self.raw.holding(|| body(unsafe { &mut *self.data.get() }));
        count_held(-1);
        result
    }

    /// Takes a lock that a signal handler may need even if it has interrupted the holder of another.
    #[inline]
    pub fn with_signals_deferred<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        signal::with_signals_deferred(|| self.with(body))
    }

    pub fn raw(&self) -> &RawLock {
        &self.raw
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::races::{explore, in_parallel};

    /// With three threads, a release can find one asleep and another on its way.
    #[test]
    fn no_schedule_lets_two_in_or_leaves_one_asleep() {
        static COUNT: Lock<usize> = Lock::new(0);
        explore(|| {
            in_parallel([|| COUNT.with(|count| *count += 1); 3]);
            assert_eq!(COUNT.with(|count| *count), 3);
        });
    }

    #[test]
    fn no_update_is_lost() {
        let count = Lock::new(0);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..50_000).for_each(|_| count.with(|count| *count += 1)));
            }
        });
        assert_eq!(count.with(|count| *count), 200_000);
    }
}
