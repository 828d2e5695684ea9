//! Finds the blocks that the program never released, and decides which of them to report.

pub mod abrupt;
mod exit;
mod report;
mod roots;
mod sanitizer_report;
mod search;
mod tally;

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::journal::Gap;
use coretrace_abi::options::Switch;

use crate::base::backtrace::Suspended;
use crate::base::features::Feature;
use crate::base::settings::{self, Ending, Layout, Listing};
use crate::base::{log, modules};
use crate::diagnosis::report::end;
use crate::diagnosis::{journal, suppressions};
use crate::memory::root_regions;
use crate::sys::errno::keeping_errno;
use crate::sys::process;
use crate::sys::thread::without_cancellation;
use crate::tools::scan::{self, Resumption};

pub use exit::{after_destructors, arm};

/// Whether the build and the settings ask for a leak check. The program may still turn it off.
pub fn are_wanted() -> bool {
    chosen_listing() != Listing::Off
}

fn listing() -> Listing {
    let chosen = chosen_listing();
    if is_turned_off_by_program() { Listing::Off } else { chosen }
}

/// Asks the function that a program may define for LeakSanitizer.
fn is_turned_off_by_program() -> bool {
    // SAFETY: that is the function's signature.
    let hook = unsafe { optional_function!("__lsan_is_turned_off" => extern "C" fn() -> c_int) };
    hook.is_some_and(|hook| hook() != 0)
}

fn chosen_listing() -> Listing {
    let settings = settings::get();
    // A program that was only linked for leak checks has no checked module.
    let needs_no_module = settings.lists_unchecked_leaks && Feature::Alloc.is_wanted();
    if !needs_no_module && !Feature::Alloc.is_in_effect() {
        return Listing::Off;
    }
    let built_in = [(Switch::LeaksOff, Listing::Off), (Switch::LeaksLost, Listing::Lost)];
    let built_in = built_in.into_iter().find(|&(switch, _)| modules::any_built_with(switch));
    settings.leaks.or(built_in.map(|(_, listing)| listing)).unwrap_or(Listing::All)
}

/// Reports the blocks that are lost so far, and returns how many there are. A check that cannot be
/// made counts as one, so that it fails wherever a leak would.
pub fn check_now(caller: Suspended) -> usize {
    check(listing().min(Listing::Lost), caller, Resumption::AtOnce)
}

/// The full report, which a process makes once. It may end the process.
pub fn check_finally(caller: impl FnOnce() -> Suspended, resumption: Resumption) {
    let listing = listing();
    let has_failed = listing != Listing::Off
        && !HAS_REPORTED.swap(true, Relaxed)
        && check(listing, caller(), resumption) > 0;
    if scan::is_possible() {
        journal::settle_leak_check();
    }
    if has_failed {
        fail(resumption);
    }
}

/// Ends the process for a leak, if the settings say so.
fn fail(resumption: Resumption) {
    let settings = settings::get();
    // `halt_on_error=0` passes over the leaks at exit, but not those that the program asks about.
    let was_asked = resumption == Resumption::AtOnce && settings.error_ending != Ending::Status(0);
    match (settings.layout, settings.leak_ending) {
        (Layout::Original, Ending::Status(status)) => process::exit(status.into()),
        (Layout::Original, _) => {}
        // `coretrace run` judges the leaks against its baseline.
        _ if journal::is_open() => {}
        (_, Ending::Natural) if was_asked => end(settings.error_ending),
        (_, Ending::Natural) => {}
        (_, ending) => end(ending),
    }
}

/// Ends the process where LeakSanitizer would, for a mistake in how it is used.
fn refuse(reason: impl std::fmt::Display) {
    let settings = settings::get();
    if settings.layout != Layout::Original {
        log::error(reason);
        end(settings.error_ending);
    }
}

pub fn withdraw_root_region(region: Range<usize>) {
    if !root_regions::withdraw(region.clone()) {
        let (start, size) = (region.start, region.len());
        refuse(format_args!(
            "__lsan_unregister_root_region got {size} bytes at {start:#x}, which is no registered region"
        ));
    }
}

static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

pub fn restart_in_child() {
    HAS_REPORTED.store(false, Relaxed);
    journal::expect_leak_check();
}

/// Reports leaks, and returns how many blocks are lost. It has its own frame below `caller`, so
/// that the addresses which it handles are no roots.
#[inline(never)]
fn check(listing: Listing, caller: Suspended, resumption: Resumption) -> usize {
    if listing == Listing::Off {
        return 0;
    }
    match search::find(listing, caller, resumption) {
        Ok(tally) => {
            if (tally.lost_count() > 0 || !tally.suppressed.is_empty())
                && let Some(problem) = suppressions::problem_with_leak_list()
            {
                refuse(problem);
            }
            report::record(&tally);
            match settings::get().layout {
                Layout::Original => report::print(&tally),
                _ => sanitizer_report::print(&tally),
            }
            tally.lost_count()
        }
        Err(failure) => {
            let warn = || {
                journal::note_gap(|| Gap::NoLeakCheck(failure.to_string()));
                let message = format!("no leak check was made: {failure}");
                match settings::get().layout {
                    Layout::Original => log::warning(message),
                    // Harnesses look for the sanitizer's name.
                    _ => log::error(format_args!("LeakSanitizer: {message}")),
                }
            };
            keeping_errno(|| without_cancellation(warn));
            1
        }
    }
}
