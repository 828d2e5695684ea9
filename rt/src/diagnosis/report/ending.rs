//! Ends the process after a report.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::base::settings::{self, Ending, Layout};
use crate::sys::process;

/// The address of the function, or zero.
static DEATH_CALLBACK: AtomicUsize = AtomicUsize::new(0);

/// Sets the function that runs before a report ends the program. The first one stays, except in a
/// sanitizer's place: there a fuzzer counts on replacing the program's, to save the input.
pub extern "C" fn set_death_callback(callback: Option<extern "C" fn()>) {
    let address = callback.map_or(0, |callback| callback as usize);
    if settings::get().layout == Layout::Original {
        _ = DEATH_CALLBACK.compare_exchange(0, address, Release, Relaxed);
    } else {
        DEATH_CALLBACK.store(address, Release);
    }
}

/// Runs the death callback, unless it has run before.
fn run_death_callback() {
    static CALLED: AtomicBool = AtomicBool::new(false);
    // SAFETY: the word came from such a value.
    let callback: Option<extern "C" fn()> =
        unsafe { std::mem::transmute(DEATH_CALLBACK.load(Acquire)) };
    if let Some(callback) = callback
        && !CALLED.swap(true, Relaxed)
    {
        callback();
    }
}

/// Runs the death callback, and ends the process with no exit handlers and no flush of its
/// streams. It returns only for [`Ending::Natural`], which is the caller's to bring about.
/// Call it with no lock held.
pub fn end(ending: Ending) {
    run_death_callback();
    match ending {
        Ending::Natural => {}
        Ending::Status(status) => process::exit_now(status.into()),
        Ending::Abort => std::process::abort(),
    }
}
