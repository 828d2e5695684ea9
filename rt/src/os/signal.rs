//! Signals and signal stacks.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ops::Range;
use std::ptr::{null, null_mut};

use super::memory::Pages;

pub type Handler = extern "C" fn(c_int, &libc::siginfo_t, &libc::ucontext_t);
/// It may change where the thread goes on.
pub type FaultHandler = extern "C" fn(c_int, &libc::siginfo_t, &mut libc::ucontext_t);

/// The program's own `SA_ONSTACK` handlers end up here too, so it is generous.
const STACK_SIZE: usize = 256 << 10;

pub struct Mask(libc::sigset_t);

pub fn block_all() -> Mask {
    // SAFETY: zeroes are a valid set, and both sets are ours.
    unsafe {
        let (mut all, mut old) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut old);
        Mask(old)
    }
}

impl Mask {
    pub fn restore(self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}

pub fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    let mask = block_all();
    let result = body();
    mask.restore();
    result
}

/// Faults still get through, and so are reported.
pub fn with_signals_deferred<R>(body: impl FnOnce() -> R) -> R {
    // SAFETY: zeroes are a valid set, and both sets are ours.
    let mask = unsafe {
        let (mut deferred, mut old) = (zeroed(), zeroed());
        libc::sigfillset(&mut deferred);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(&mut deferred, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &deferred, &mut old);
        Mask(old)
    };
    let result = body();
    mask.restore();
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
    // SAFETY: both calls take any signal.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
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
