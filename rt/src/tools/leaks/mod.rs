//! Finds the blocks that the program never released, and decides which of them to report.

pub mod abrupt;
mod exit;
mod report;
mod tally;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use coretrace_abi::journal::Gap;
use coretrace_abi::options::Switch;

use crate::base::backtrace::Suspended;
use crate::base::depot::BacktraceId;
use crate::base::features::Feature;
use crate::base::settings::{self, Listing};
use crate::base::{log, modules};
use crate::diagnosis::journal;
use crate::memory::heap::{self, Block, Reachability};
use crate::sys::errno::keeping_errno;
use crate::sys::process;
use crate::sys::thread::without_cancellation;
use crate::tools::scan::{self, Failure, Plan, Query, Resumption, Roots, Turn};
use tally::Tally;

pub use exit::{after_destructors, arm};

/// This is long enough for a loaded machine to schedule every thread.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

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
    if !Feature::Alloc.is_in_effect() {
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
    if has_failed && let settings::Ending::Status(status) = settings::get().leak_ending {
        process::exit(status.into());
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
    match scan::in_turn(|turn| find(turn, listing, caller, resumption)) {
        Ok(tally) => {
            report::print(&tally);
            tally.lost_count()
        }
        Err(failure) => {
            let warn = || {
                journal::note_gap(|| Gap::NoLeakCheck(failure.to_string()));
                log::warning(format_args!("no leak check was made: {failure}"));
            };
            keeping_errno(|| without_cancellation(warn));
            1
        }
    }
}

fn has_nothing_to_lose() -> bool {
    heap::live_blocks().all(|block| scan::is_ignored(&block))
}

fn find(
    turn: &Turn,
    listing: Listing,
    caller: Suspended,
    resumption: Resumption,
) -> Result<Tally, Failure> {
    if has_nothing_to_lose() {
        return Ok(Tally::default());
    }
    turn.ensure_unconfined()?;
    // Before the threads stop, as this reads files.
    let mut is_suppressed = remembering(report::is_suppressed);
    let mut suppressed = BTreeSet::new();
    if report::has_suppressions() {
        let backtraces = heap::live_blocks().map(|block| block.request.backtrace);
        suppressed.extend(backtraces.filter(|&backtrace| is_suppressed(backtrace)));
    }
    let plan = Plan {
        roots: Roots { stacks: true, registers: true, joined_threads: false },
        caller,
        left_out: Vec::new(),
        follows_interior_pointers: true,
        stop_timeout: STOP_TIMEOUT,
        is_last_chance: true,
        budget: None,
        resumption,
    };
    let mut is_ignored =
        |block: &Block| scan::is_ignored(block) || suppressed.contains(&block.request.backtrace);
    let marker = turn.scan(plan, Query::Leaks(&mut is_ignored))?;

    let mut is_for_checked_code = remembering(|backtrace| {
        // With `CT_STACK_DEPTH=0` there is no telling.
        backtrace.frames().is_empty()
            || backtrace.frames().iter().any(|&at| modules::is_checked(at))
    });
    let is_listed = |(block, reachability): &(Block, Reachability)| {
        let backtrace = block.request.backtrace;
        let is_ours = block.request.by_user
            || *reachability != Reachability::Reachable && is_for_checked_code(backtrace);
        is_ours && !scan::is_ignored(block) && !is_suppressed(backtrace)
    };
    let is_wanted = |reachability| {
        reachability < Reachability::Reachable
            || reachability == Reachability::Reachable && listing == Listing::All
    };
    Ok(Tally::of(marker.marks.blocks(is_wanted).filter(is_listed)))
}

fn remembering(decide: impl Fn(BacktraceId) -> bool) -> impl FnMut(BacktraceId) -> bool {
    let mut answers = BTreeMap::new();
    move |backtrace| *answers.entry(backtrace).or_insert_with(|| decide(backtrace))
}
