//! Keeps the program from replacing a handler that is meant to stay. Every other call goes on to the
//! function that it would have reached without us.

use std::ffi::c_int;
use std::mem::transmute;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use libc::{SIG_DFL, sighandler_t};

use super::fault::Cause;
use super::link_map::redirect_to_next;

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;

unsafe extern "C" {
    /// This is another name of `signal`, which a static link can still reach.
    fn bsd_signal(number: c_int, handler: sighandler_t) -> sighandler_t;
}

/// The functions that ours hide. A static link keeps these first values.
static NEXT_SIGACTION: AtomicPtr<()> = AtomicPtr::new(libc::sigaction as Sigaction as _);
static NEXT_SIGNAL: AtomicPtr<()> = AtomicPtr::new(bsd_signal as Signal as _);

/// A bit for each signal whose handler stays.
static RESERVED: AtomicU64 = AtomicU64::new(0);

/// Finds the functions that ours hide. Call it at start-up.
pub fn start() {
    redirect_to_next(&NEXT_SIGACTION, c"sigaction");
    redirect_to_next(&NEXT_SIGNAL, c"signal");
}

pub fn reserve(cause: Cause) {
    RESERVED.fetch_or(1 << cause.signal(), Relaxed);
}

fn is_reserved(number: c_int) -> bool {
    RESERVED.load(Relaxed).checked_shr(number as u32).is_some_and(|bits| bits & 1 == 1)
}

pub unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    let new = if is_reserved(number) { std::ptr::null() } else { new };
    // SAFETY: that is the function's signature, and the arguments are our caller's or null.
    unsafe { transmute::<*mut (), Sigaction>(NEXT_SIGACTION.load(Relaxed))(number, new, old) }
}

pub unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    if is_reserved(number) {
        return SIG_DFL;
    }
    // SAFETY: that is the function's signature, and the arguments are our caller's.
    unsafe { transmute::<*mut (), Signal>(NEXT_SIGNAL.load(Relaxed))(number, handler) }
}
