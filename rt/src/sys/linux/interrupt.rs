//! Interrupts another thread, whatever signals it blocks.
//!
//! glibc keeps a signal for making every thread change its user id. It lets no program block, catch
//! or wait for that one, and debuggers pass it on in silence. We borrow it, and hand glibc its own.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::process;
use super::signal::Handler;
use crate::sys::cpu::{KernelAction, return_from_signal, system_call};

pub const SIGNAL: c_int = 33;

/// glibc sends the signal with another code.
const OUR_CODE: c_int = libc::SI_QUEUE;

static GLIBC_HANDLER: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

fn exchange_action(new: Option<&KernelAction>) -> KernelAction {
    let mut old = KernelAction::default();
    let new = new.map_or(0, |new| std::ptr::from_ref(new) as usize);
    let arguments = [SIGNAL as usize, new, &raw mut old as usize, size_of::<u64>()];
    // SAFETY: both have the kernel's layout. The C library's own function refuses this signal.
    let _ = unsafe { system_call(libc::SYS_rt_sigaction, arguments) };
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
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        info.si_code = OUR_CODE;
        let [process, thread, signal] = [process::id(), thread, SIGNAL].map(|it| it as usize);
        let info = &raw const info as usize;
        system_call(libc::SYS_rt_tgsigqueueinfo, [process, thread, signal, info]).is_ok()
    }
}

pub fn exists(thread: i32) -> bool {
    existing([thread]).next().is_some()
}

/// Those of the ids that belong to threads of this process.
pub fn existing(ids: impl IntoIterator<Item = i32>) -> impl Iterator<Item = i32> {
    let process = process::id() as usize;
    let exists = move |&id: &i32| {
        // SAFETY: signal zero is not delivered.
        unsafe { system_call(libc::SYS_tgkill, [process, id as usize, 0]) }.is_ok()
    };
    ids.into_iter().filter(exists)
}
