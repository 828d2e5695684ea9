//! Signals and signal stacks.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ops::Range;
use std::ptr::{null, null_mut};

use rustix::io::{Errno, Result};

use super::memory::Pages;
use super::process::{self, keeping_errno};
use crate::sys::cpu::with_thread;

pub type Handler = extern "C" fn(c_int, &libc::siginfo_t, &libc::ucontext_t);
/// It may change where the thread goes on.
pub type FaultHandler = extern "C" fn(c_int, &libc::siginfo_t, &mut libc::ucontext_t);

/// The program's own `SA_ONSTACK` handlers end up here too, so it is generous.
const STACK_SIZE: usize = 256 << 10;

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
    // SAFETY: both sets have the kernel's size.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &set, &mut old, size_of::<u64>()) };
    old
}

/// Faults still get through, and so are reported. Only the outermost use makes system calls, so
/// work that needs this many times over does well to ask once.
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
    with_thread(|thread| thread.defers_signals.get())
}

#[inline(always)]
fn as_deferring<R>(body: impl FnOnce() -> R) -> R {
    let was_deferring = with_thread(|thread| thread.defers_signals.replace(true));
    let result = body();
    with_thread(|thread| thread.defers_signals.set(was_deferring));
    result
}

/// A write to a closed pipe or past the limit on file sizes also raises a signal, which would end
/// the program. This takes that back.
pub fn writing_quietly<R>(write: impl FnOnce() -> Result<R>) -> Result<R> {
    let withdraw = |signal| {
        let (set, at_once) = (set_of(&[signal]), libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: the call only reads the set and the time.
        keeping_errno(|| unsafe {
            libc::syscall(libc::SYS_rt_sigtimedwait, &set, 0usize, &at_once, size_of::<u64>())
        });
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

/// Leaves the signal alone if anyone has already chosen what it does.
pub fn handle_if_default(signal: c_int, handler: FaultHandler) {
    // SAFETY: zeroes are a valid action, and the handler has the signature of `SA_SIGINFO`.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        if libc::sigaction(signal, null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL
        {
            action.sa_sigaction = handler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

/// From inside its handler: the signal ends the process as soon as the handler returns.
pub fn raise_by_default(signal: c_int) {
    // A seccomp filter exempts only the calls that our own code makes, so this bypasses the C library.
    // SAFETY: zeroes are the default action, and the kernel's record is no larger than the library's.
    unsafe {
        let action: libc::sigaction = zeroed();
        libc::syscall(libc::SYS_rt_sigaction, signal, &raw const action, 0usize, size_of::<u64>());
    }
    raise(signal);
}

fn raise(signal: c_int) {
    // SAFETY: the call takes any signal.
    unsafe { libc::syscall(libc::SYS_tgkill, process::id(), super::thread::id(), signal) };
}

/// As the C library's does, it runs the program's handler, and ends the process if that returns.
pub extern "C" fn abort() -> ! {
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
        let mut stack = zeroed();
        libc::sigaltstack(null(), &mut stack);
        stack
    }
}

/// The calling thread's signal stack, which may be empty.
pub fn own_stack() -> Range<usize> {
    let stack = current_stack();
    stack.ss_sp as usize..stack.ss_sp as usize + stack.ss_size
}

pub fn is_on_signal_stack() -> bool {
    current_stack().ss_flags & libc::SS_ONSTACK != 0
}

fn set_stack(start: usize, ss_flags: c_int) -> bool {
    let stack = libc::stack_t { ss_sp: start as *mut c_void, ss_flags, ss_size: STACK_SIZE };
    // SAFETY: the stack stays mapped until it has been disabled.
    unsafe { libc::sigaltstack(&stack, null_mut()) == 0 }
}

/// Gives the calling thread a stack for when its own has overflowed, and returns its start.
pub fn add_stack() -> Option<usize> {
    let has_none = current_stack().ss_flags & libc::SS_DISABLE != 0;
    let pages = has_none.then(|| Pages::sparse(STACK_SIZE).ok())??;
    set_stack(pages.start, 0);
    Some(pages.start)
}

pub fn remove_stack(start: usize) {
    let is_installed = current_stack().ss_sp as usize == start;
    if !is_installed || set_stack(0, libc::SS_DISABLE) {
        Pages { start, length: STACK_SIZE }.unmap();
    }
}
