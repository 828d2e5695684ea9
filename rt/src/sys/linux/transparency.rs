//! Does the runtime's work in the midst of a correct program, which must not notice it.

use super::errno::keeping_errno;
use super::signal::with_signals_deferred;
use super::thread::without_cancellation;
use crate::sys::cpu::keeping_float_state;

/// Runs `body`, which may take locks and make system calls, and keeps `errno` and the floating-point
/// flags. Signals wait, since a handler that forked or jumped away would leave those locks held.
#[cold]
#[inline(never)]
pub fn unnoticed<R>(body: impl FnOnce() -> R) -> R {
    with_signals_deferred(|| without_cancellation(|| keeping_errno(|| keeping_float_state(body))))
}
