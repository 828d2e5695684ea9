//! Releases, while the program runs, the blocks that its code allocated and can no longer reach.

mod released;

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use crate::base::backtrace::{self, Suspended};
use crate::base::depot::BacktraceId;
use crate::base::log::{self, Level};
use crate::base::{features, settings};
use crate::diagnosis::tracing;
use crate::memory::heap::{self, Block, LeakPolicy, Reachability};
use crate::sys::cpu::Caller;
use crate::sys::loader;
use crate::sys::memory::{Pages, page_size};
use crate::tools::scan::{self, Failure, Plan, Query, Resumption, Roots, Turn};

/// The other threads stand still meanwhile, and another scan will come.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);

static IS_FINISHED: AtomicBool = AtomicBool::new(false);

fn is_on() -> bool {
    let settings = settings::get();
    settings.scans && !IS_FINISHED.load(Relaxed)
}

pub fn start() {
    let settings = settings::get();
    if settings.scans_periodically && !settings.scans {
        log::warning("ignoring CT_AUTOFREE_SCAN_START: it needs CT_AUTOFREE_SCAN=1");
    } else if settings.scans_periodically && is_on() {
        collect("startup");
    }
}

pub fn is_periodic() -> bool {
    settings::get().scans_periodically && is_on()
}

/// Lets a scan that is under way end, and starts no more.
pub fn finish() {
    if is_on() && scan::is_possible() {
        IS_FINISHED.store(true, Relaxed);
        scan::wait_for_running_scan();
    }
}

/// Returns how long to wait before the next call. However short the period, the program gets half of
/// the time.
pub fn collect_periodically() -> Duration {
    collect("periodic").max(settings::get().scan_period())
}

/// Whether `CT_AUTOFREE_SCAN_INTERVAL_MS` has passed since the last scan. If so, it starts anew.
fn is_due(_: &Turn) -> bool {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    static NEXT_NANOSECOND: AtomicU64 = AtomicU64::new(0);
    let nanoseconds = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
    let now = nanoseconds(EPOCH.elapsed());
    let is_due = is_on() && features::may_collect() && now >= NEXT_NANOSECOND.load(Relaxed);
    if is_due {
        NEXT_NANOSECOND
            .store(now.saturating_add(nanoseconds(settings::get().scan_interval)), Relaxed);
    }
    is_due
}

/// Call outside a turn, as this may take the loader's lock.
fn plan(caller: Suspended) -> Plan {
    let settings = settings::get();
    Plan {
        roots: Roots {
            stacks: settings.scans_stacks,
            registers: settings.scans_registers,
            joined_threads: true,
            thread_locals: true,
            poison: true,
            unaligned: true,
        },
        caller,
        left_out: if settings.scans_globals { Vec::new() } else { loader::data_segments() },
        regions: scan::Regions::default(),
        follows_interior_pointers: settings.scans_interior_pointers,
        stop_timeout: STOP_TIMEOUT,
        is_last_chance: false,
        budget: settings.scan_budget(),
        resumption: Resumption::AtOnce,
    }
}

/// Returns how long the program was stopped.
fn collect(reason: &str) -> Duration {
    let mut pause = Duration::ZERO;
    let plan = plan(backtrace::suspended_at(|_| Some(0)));
    // The messages are part of the turn, so that `finish` waits for them.
    let _ = scan::in_turn(|turn| {
        if !is_due(turn) {
            return Ok(());
        }
        match release_unreachable(turn, plan, &mut pause) {
            Ok(count) => log_scan(reason, false, format_args!("free_count={count}"), count > 0),
            Err(failure) => {
                complain_once(failure);
                log_scan(reason, true, format_args!("free_count=0"), true);
            }
        }
        Ok(())
    });
    pause
}

/// Scans, and releases what is unreachable. It has its own frame below the plan's caller, so that
/// the addresses which it handles are no roots.
#[inline(never)]
fn release_unreachable(turn: &Turn, plan: Plan, pause: &mut Duration) -> Result<usize, Failure> {
    let is_collectable = |block: &Block| {
        block.request.by_user
            && block.request.leak_policy == LeakPolicy::ReportOrRelease
            && !scan::is_ignored(block)
    };
    if !heap::live_blocks().any(|block| is_collectable(&block)) {
        return Ok(0);
    }
    let started = Instant::now();
    let marker = turn.scan(plan, Query::Garbage(&mut |block| !is_collectable(block)));
    *pause = started.elapsed();

    let marks = marker?.marks;
    let release = |(block, _): &(Block, Reachability)| {
        undo_protection(block);
        super::heap_hooks::before_release(block.start)
            && heap::release(block.start, BacktraceId::COLLECTED, is_collectable)
    };
    let blocks =
        marks.blocks(|reachability| reachability == Reachability::Unreached).filter(release);
    let traced = blocks.map(|(block, _)| block).inspect(tracing::heap::released_by_runtime);
    Ok(released::log(traced))
}

/// A program does this before it frees a block whose pages it has protected.
fn undo_protection(block: &Block) {
    if block.may_own_a_page() {
        let start = block.start.next_multiple_of(page_size());
        let whole_pages = (block.range().end / page_size() * page_size()).saturating_sub(start);
        let length = if start == block.start { whole_pages.max(page_size()) } else { whole_pages };
        let _ = Pages { start, length }.commit();
    }
}

/// Fails with the reason if the memory that `caller` is about to auto-free must stay.
pub fn permit_release(memory: Range<usize>, caller: Caller) -> Result<(), &'static str> {
    if !(is_on() && settings::get().scans_each_pointer && scan::is_possible()) {
        return Ok(());
    }
    // The compiler has shown that the calling function's own copies of the pointer are dead.
    let above = backtrace::suspended_at(|calls| {
        Some(calls.iter().position(|call| call.return_address == caller.return_address)? + 1)
    });
    let (plan, query) =
        (plan(above), Query::IsReferenced(memory.start..memory.end.max(memory.start + 1)));
    let outcome = scan::in_turn(|turn| {
        if !is_due(turn) {
            return Ok(None);
        }
        Ok(Some(turn.scan(plan, query)?.has_seen_watched))
    });
    let pointer = memory.start;
    match outcome {
        Ok(None) => Ok(()),
        Ok(Some(is_found)) => {
            let found = u8::from(is_found);
            log_scan("pointer", false, format_args!("ptr={pointer:#x} found={found}"), false);
            if is_found { Err("still reachable") } else { Ok(()) }
        }
        Err(failure) => {
            complain_once(failure);
            log_scan("pointer", true, format_args!("ptr={pointer:#x}"), true);
            Err("scan timed out")
        }
    }
}

fn log_scan(reason: &str, timed_out: bool, details: std::fmt::Arguments<'_>, is_notable: bool) {
    if settings::get().scan_verbosity > u8::from(!is_notable) {
        let timed_out = u8::from(timed_out);
        log::write(Level::Warning, |_| {
            format!("ct: scan({reason}) done timed_out={timed_out} {details}\n")
        });
    }
}

fn complain_once(failure: Failure) {
    static ABOUT_BUDGET: AtomicBool = AtomicBool::new(false);
    static ABOUT_OTHERS: AtomicBool = AtomicBool::new(false);
    let has_complained = match failure {
        Failure::DuringExec => return,
        Failure::OverBudget => &ABOUT_BUDGET,
        _ => &ABOUT_OTHERS,
    };
    if !has_complained.swap(true, Relaxed) {
        log::warning(format_args!("a scan released nothing: {failure}"));
    }
}
