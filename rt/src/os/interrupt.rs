//! Interrupts another thread, whatever signals it blocks.
//!
//! glibc keeps a signal for making every thread change its user id. It lets no program block, catch
//! or wait for that one, and debuggers pass it on in silence. We borrow it, and hand glibc its own.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::process::{self, keeping_errno};
use super::signal::Handler;
use crate::cpu::{KernelAction, return_from_signal};

const SIGNAL: c_int = 33;

/// glibc sends the signal with another code.
const OUR_CODE: c_int = libc::SI_QUEUE;

static GLIBC_HANDLER: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

fn exchange_action(new: Option<&KernelAction>) -> KernelAction {
    let mut old = KernelAction::default();
    let new = new.map_or(std::ptr::null(), std::ptr::from_ref).cast::<c_void>();
    // SAFETY: both have the kernel's layout. The C library's own function refuses this signal.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, SIGNAL, new, &raw mut old, size_of::<u64>()) };
    old
}

/// Call only once there is a second thread, since glibc installs its handler when it makes one.
pub fn catch_with(handler: Handler) {
    let current = exchange_action(None).handler;
    if current != handler as usize {
        GLIBC_HANDLER.store(current, Release);
        // On the signal stack, as a fiber's own may have no room for the registers.
        let flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        exchange_action(Some(&KernelAction::blocking_all(handler, flags, return_from_signal)));
    }
}

/// If this is not one of our interruptions, lets glibc handle it and returns true.
pub fn pass_on_if_foreign(info: &libc::siginfo_t, context: &libc::ucontext_t) -> bool {
    let (is_foreign, handler) = (info.si_code != OUR_CODE, GLIBC_HANDLER.load(Acquire));
    if is_foreign && handler != libc::SIG_DFL && handler != libc::SIG_IGN {
        // SAFETY: it was installed as this signal's handler.
        let handler: Handler = unsafe { std::mem::transmute(handler) };
        handler(SIGNAL, info, context);
    }
    is_foreign
}

pub fn send(thread: i32) -> bool {
    // SAFETY: zeroes are a valid description, which the call only reads.
    keeping_errno(|| unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        info.si_code = OUR_CODE;
        libc::syscall(libc::SYS_rt_tgsigqueueinfo, process::id(), thread, SIGNAL, &info) == 0
    })
}

pub fn exists(thread: i32) -> bool {
    // SAFETY: signal zero is not delivered.
    keeping_errno(|| unsafe { libc::syscall(libc::SYS_tgkill, process::id(), thread, 0) == 0 })
}
