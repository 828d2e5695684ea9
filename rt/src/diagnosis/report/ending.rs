//! Ends the process after a report.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::settings::Ending;
use crate::sys::process;

static DEATH_CALLBACK: OnceLock<extern "C" fn()> = OnceLock::new();

/// Sets the function that runs before a report ends the program. The first one stays.
pub extern "C" fn set_death_callback(callback: Option<extern "C" fn()>) {
    if let Some(callback) = callback {
        DEATH_CALLBACK.get_or_init(|| callback);
    }
}

/// Runs the death callback, unless it has run before.
fn run_death_callback() {
    static CALLED: AtomicBool = AtomicBool::new(false);
    if let Some(callback) = DEATH_CALLBACK.get()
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
