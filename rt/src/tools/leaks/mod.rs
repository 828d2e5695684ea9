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
use crate::base::depot::TraceId;
use crate::base::features::Feature;
use crate::base::settings::{self, Listing};
use crate::base::{log, modules};
use crate::diagnosis::journal;
use crate::memory::heap::{self, Block, Reach};
use crate::sys::errno::keeping_errno;
use crate::sys::process;
use crate::sys::thread::without_cancellation;
use crate::tools::scan::{self, Failure, Plan, Question, Resumption, Roots, Turn};
use tally::Tally;

pub use exit::{after_destructors, arm};

/// Long enough for a loaded machine to schedule every thread.
const PATIENCE: Duration = Duration::from_secs(2);

/// By the build and the settings. The program may still turn the check off.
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
    if has_failed && let Some(status) = settings::get().leak_exit_status {
        process::exit(status.into());
    }
}

static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

pub fn restart_in_child() {
    HAS_REPORTED.store(false, Relaxed);
    journal::expect_leak_check();
}

/// In a frame below `caller`, so that the addresses which it handles are no roots.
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
    heap::live_blocks().all(|block| scan::is_excused(&block))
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
        let traces = heap::live_blocks().map(|block| block.request.trace);
        suppressed.extend(traces.filter(|&trace| is_suppressed(trace)));
    }
    let plan = Plan {
        roots: Roots { stacks: true, registers: true, joined_threads: false },
        caller,
        left_out: Vec::new(),
        follows_interior_pointers: true,
        patience: PATIENCE,
        insists: true,
        budget: None,
        resumption,
    };
    let mut is_excused =
        |block: &Block| scan::is_excused(block) || suppressed.contains(&block.request.trace);
    let marker = turn.scan(plan, Question::Leaks(&mut is_excused))?;

    let mut is_for_checked_code = remembering(|trace| {
        // With `CT_STACK_DEPTH=0` there is no telling.
        trace.frames().is_empty() || trace.frames().iter().any(|&at| modules::is_checked(at))
    });
    let is_listed = |(block, reach): &(Block, Reach)| {
        let trace = block.request.trace;
        let is_ours =
            block.request.by_user || *reach != Reach::Reachable && is_for_checked_code(trace);
        is_ours && !scan::is_excused(block) && !is_suppressed(trace)
    };
    let is_wanted =
        |reach| reach < Reach::Reachable || reach == Reach::Reachable && listing == Listing::All;
    Ok(Tally::of(marker.marks.blocks(is_wanted).filter(is_listed)))
}

fn remembering(decide: impl Fn(TraceId) -> bool) -> impl FnMut(TraceId) -> bool {
    let mut answers = BTreeMap::new();
    move |trace| *answers.entry(trace).or_insert_with(|| decide(trace))
}
