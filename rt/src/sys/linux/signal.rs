//! Signals and signal stacks.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::io::{Errno, Result};
use rustix::thread::gettid;

use super::memory::Pages;
use super::native::{KernelAction, system_call};
use super::process;
use crate::sys::cpu::run_on_stack;
use crate::sys::tls::{Slot, ThreadLocal};

/// The signal stack is generous, since the program's own `SA_ONSTACK` handlers run on it too.
const STACK_SIZE: usize = 256 << 10;

// SAFETY: the slot is this module's, and zero is `false`.
const DEFERS_SIGNALS: ThreadLocal<Cell<bool>> = unsafe { ThreadLocal::new(Slot::DefersSignals) };
/// The start of the signal stack that we gave the thread, or zero.
// SAFETY: the slot is this module's, and zero is a valid number.
const ADDED_STACK: ThreadLocal<Cell<usize>> = unsafe { ThreadLocal::new(Slot::SignalStack) };

pub struct Mask(u64);

/// glibc keeps these two for cancelling a thread and for changing its user, and never blocks them.
const C_LIBRARYS_OWN: u64 = set_of(&[32, 33]);

pub fn block_all() -> Mask {
    Mask(change_mask(libc::SIG_SETMASK, !C_LIBRARYS_OWN))
}

impl Mask {
    pub fn restore(self) {
        change_mask(libc::SIG_SETMASK, self.0);
    }
}

pub fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    let mask = block_all();
    let result = as_deferring(body);
    mask.restore();
    result
}

/// The kernel's form of a set.
const fn set_of(signals: &[c_int]) -> u64 {
    match signals {
        [] => 0,
        [first, rest @ ..] => 1 << (*first - 1) | set_of(rest),
    }
}

/// An instruction that raises one of these six cannot wait.
const UNDEFERRED: u64 = {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    set_of(&[SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS]) | C_LIBRARYS_OWN
};

/// Returns the mask as it was.
fn change_mask(how: c_int, set: u64) -> u64 {
    let mut old = 0u64;
    let arguments =
        [how as usize, &raw const set as usize, &raw mut old as usize, size_of::<u64>()];
    // SAFETY: both sets have the kernel's size.
    let _ = unsafe { system_call(libc::SYS_rt_sigprocmask, arguments) };
    old
}

/// Runs `body` with signals put off. Faults still get through, and so are reported. Only the
/// outermost use makes system calls, so work that needs this many times over does well to ask once.
#[inline]
pub fn with_signals_deferred<R>(body: impl FnOnce() -> R) -> R {
    let mask = (!are_deferred()).then(|| change_mask(libc::SIG_BLOCK, !UNDEFERRED));
    let result = as_deferring(body);
    if let Some(mask) = mask {
        change_mask(libc::SIG_SETMASK, mask);
    }
    result
}

#[inline(always)]
pub fn are_deferred() -> bool {
    DEFERS_SIGNALS.get()
}

#[inline(always)]
fn as_deferring<R>(body: impl FnOnce() -> R) -> R {
    let was_deferring = DEFERS_SIGNALS.replace(true);
    let result = body();
    DEFERS_SIGNALS.set(was_deferring);
    result
}

/// Runs `write`, and withdraws the signal that a write to a closed pipe or past the limit on file
/// sizes raises, since that would end the program.
pub(super) fn without_write_signals<R>(write: impl FnOnce() -> Result<R>) -> Result<R> {
    let withdraw = |signal| {
        let (set, at_once) = (set_of(&[signal]), libc::timespec { tv_sec: 0, tv_nsec: 0 });
        let arguments = [&raw const set as usize, 0, &raw const at_once as usize, size_of::<u64>()];
        // SAFETY: the call only reads the set and the time.
        let _ = unsafe { system_call(libc::SYS_rt_sigtimedwait, arguments) };
    };
    // The others stay free to end a write that blocks.
    let mask = change_mask(libc::SIG_BLOCK, set_of(&[libc::SIGPIPE, libc::SIGXFSZ]));
    let result = write();
    match result {
        Err(Errno::PIPE) => withdraw(libc::SIGPIPE),
        Err(Errno::FBIG) => withdraw(libc::SIGXFSZ),
        _ => {}
    }
    change_mask(libc::SIG_SETMASK, mask);
    result
}

/// Sets the action of a signal, unless `new` is `None`, and returns the old one. It goes round the C
/// library, which refuses its own signals, and whose calls a seccomp filter does not exempt.
pub(super) fn exchange_action(signal: c_int, new: Option<&KernelAction>) -> KernelAction {
    let mut old = KernelAction::default();
    let new = new.map_or(0, |new| std::ptr::from_ref(new) as usize);
    let arguments = [signal as usize, new, &raw mut old as usize, size_of::<u64>()];
    // SAFETY: both actions have the kernel's layout.
    let _ = unsafe { system_call(libc::SYS_rt_sigaction, arguments) };
    old
}

/// Raises a signal with its default action. Inside its handler, it takes effect when that returns.
pub(super) fn raise_by_default(signal: c_int) {
    exchange_action(signal, Some(&KernelAction::default()));
    raise(signal);
}

/// The name of a fatal signal, without its `SIG`.
pub fn short_name(signal: c_int) -> &'static str {
    match signal {
        libc::SIGBUS => "BUS",
        libc::SIGFPE => "FPE",
        libc::SIGILL => "ILL",
        libc::SIGTRAP => "TRAP",
        libc::SIGABRT => "ABRT",
        _ => "SEGV",
    }
}

fn raise(signal: c_int) {
    let arguments = [process::id(), gettid().as_raw_pid(), signal].map(|number| number as usize);
    // SAFETY: the call takes any signal.
    let _ = unsafe { system_call(libc::SYS_tgkill, arguments) };
}

static IS_ABORTING: AtomicBool = AtomicBool::new(false);

/// Whether the runtime itself has called [`abort`], which then needs no report.
pub(super) fn is_aborting() -> bool {
    IS_ABORTING.load(Relaxed)
}

/// Does what the C library's `abort` does: it runs the program's handler, and ends the process if
/// that returns.
pub extern "C" fn abort() -> ! {
    IS_ABORTING.store(true, Relaxed);
    change_mask(libc::SIG_UNBLOCK, set_of(&[libc::SIGABRT]));
    raise(libc::SIGABRT);
    raise_by_default(libc::SIGABRT);
    change_mask(libc::SIG_UNBLOCK, set_of(&[libc::SIGABRT]));
    // The first process of a container is immune to its own signals.
    process::exit_now(128 + libc::SIGABRT)
}

fn current_stack() -> libc::stack_t {
    // SAFETY: zeroes are a valid description, which the call only fills.
    unsafe {
        let mut stack: libc::stack_t = zeroed();
        let _ = system_call(libc::SYS_sigaltstack, [0, &raw mut stack as usize]);
        stack
    }
}

/// The calling thread's signal stack, which may be empty.
pub fn own_stack() -> Range<usize> {
    let stack = current_stack();
    stack.ss_sp as usize..stack.ss_sp as usize + stack.ss_size
}

/// Runs `body` on a new stack, even from a handler. Once we have left the signal stack, the kernel would
/// put the next signal's frame over that handler's, so signals wait meanwhile.
pub fn run_on_new_stack<R>(size: usize, body: impl FnOnce() -> R) -> R {
    let (mut stack, mut body, mut result) = (Vec::with_capacity(size), Some(body), None);
    let mut run = || {
        run_on_stack(stack.spare_capacity_mut(), &mut || result = body.take().map(|body| body()))
    };
    if is_on_signal_stack() {
        with_signals_deferred(run)
    } else {
        run()
    }
    result.expect("the body has run")
}

pub fn is_on_signal_stack() -> bool {
    current_stack().ss_flags & libc::SS_ONSTACK != 0
}

fn set_stack(start: usize, ss_flags: c_int) -> bool {
    let stack = libc::stack_t { ss_sp: start as *mut c_void, ss_flags, ss_size: STACK_SIZE };
    // SAFETY: the stack stays mapped until it has been disabled.
    unsafe { system_call(libc::SYS_sigaltstack, [&raw const stack as usize, 0]) }.is_ok()
}

/// Gives the calling thread a signal stack for when its own stack has overflowed, unless it has one.
pub fn add_stack() {
    let has_none = current_stack().ss_flags & libc::SS_DISABLE != 0;
    if has_none && let Ok(pages) = Pages::sparse(STACK_SIZE) {
        set_stack(pages.start, 0);
        ADDED_STACK.set(pages.start);
    }
}

/// Unmaps the stack that [`add_stack`] gave the calling thread, if it gave one.
pub fn remove_stack() {
    let start @ 1.. = ADDED_STACK.take() else { return };
    let is_installed = current_stack().ss_sp as usize == start;
    if !is_installed || set_stack(0, libc::SS_DISABLE) {
        Pages { start, length: STACK_SIZE }.unmap();
    }
}
