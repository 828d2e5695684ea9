//! The conservative scan, which finds the heap blocks that the program can still reach.
//!
//! All threads are stopped (`stop_the_world`) while pointers are followed (`marker`) from the
//! program's memory (`roots`). Meanwhile nothing may need a lock of the C library's or the
//! loader's.

mod dead_stacks;
mod failure;
mod marker;
mod plan;
mod roots;
mod stop_the_world;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};

use crate::base::depot::{self, BacktraceId};
use crate::base::lock::{self, RawLock};
use crate::base::modules;
use crate::memory::heap::{Block, LeakPolicy};
use crate::memory::thread_stacks;
use crate::sys::control_block::ControlBlock;
use crate::sys::cpu::RED_ZONE;
use crate::sys::errno::keeping_errno;
use crate::sys::signal::run_on_new_stack;
use crate::sys::{memory_map, process, seccomp, signal};
use plan::Search;
use stop_the_world::{StoppedThread, World};

pub use failure::Failure;
pub use marker::Marker;
pub use plan::{Plan, Regions, Resumption, Roots};

const STACK_SIZE: usize = 256 << 10;

/// What the caller wants to know, beyond which blocks are reachable.
pub enum Query<'a> {
    /// Whether anything points into this memory.
    IsReferenced(Range<usize>),
    /// Which blocks stay unreached when those that the function ignores count as roots too.
    Garbage(&'a mut dyn FnMut(&Block) -> bool),
    /// Which blocks are lost or indirectly lost, when those that the function ignores count as
    /// roots too.
    Leaks(&'a mut dyn FnMut(&Block) -> bool),
}

/// Scans take turns. Waiting here does not count as holding a lock, so a waiter can be stopped.
static TURN: RawLock = RawLock::new();

/// The process whose blocks these are, and the first backtrace that it recorded itself.
static OWNER: AtomicI32 = AtomicI32::new(0);
static FIRST_OWN_BACKTRACE: AtomicU32 = AtomicU32::new(0);

static LACKS_THREADS: AtomicBool = AtomicBool::new(false);

static THREADS_IN_EXEC: AtomicU32 = AtomicU32::new(0);

pub fn locks() -> impl Iterator<Item = &'static RawLock> {
    [&TURN, stop_the_world::lock(), thread_stacks::lock()].into_iter()
}

pub fn start() {
    OWNER.store(process::id(), Relaxed);
    thread_stacks::add_main();
}

pub fn restart_in_child() {
    OWNER.store(process::id(), Relaxed);
    FIRST_OWN_BACKTRACE.store(depot::start_new_generation().0, Relaxed);
    THREADS_IN_EXEC.store(0, Relaxed);
    thread_stacks::for_each(|thread, _| {
        _ = LACKS_THREADS.fetch_or(thread != ControlBlock::own(), Relaxed)
    });
    thread_stacks::keep_only_own();
}

/// Whether this process can scan. It cannot before start-up, or as a child that was made without
/// `fork`'s handlers.
pub fn is_possible() -> bool {
    OWNER.load(Relaxed) == process::id()
}

pub fn is_in_fork() -> bool {
    FIRST_OWN_BACKTRACE.load(Relaxed) != 0
}

/// Whether the program asked us to leave the block alone, or inherited it from its parent.
pub fn is_ignored(block: &Block) -> bool {
    block.request.leak_policy == LeakPolicy::Ignore || is_inherited(block)
}

pub fn is_inherited(block: &Block) -> bool {
    block.request.backtrace < BacktraceId(FIRST_OWN_BACKTRACE.load(Relaxed))
}

/// Whether a fork may have left other threads behind.
pub fn lacks_threads() -> bool {
    LACKS_THREADS.load(Relaxed)
}

/// A signal that was on its way to this thread would be fatal to the program that it executes.
pub fn hold_off_for_exec() {
    if is_possible() {
        THREADS_IN_EXEC.fetch_add(1, Relaxed);
        wait_for_running_scan();
    }
}

pub fn exec_failed() {
    if is_possible() {
        THREADS_IN_EXEC.fetch_sub(1, Relaxed);
    }
}

/// Proof that no other scan, and so no collection, is under way.
pub struct Turn(());

pub fn in_turn<R>(body: impl FnOnce(&Turn) -> Result<R, Failure>) -> Result<R, Failure> {
    if !is_possible() {
        return Err(Failure::UnknownChild);
    }
    if lock::any_held() {
        return Err(Failure::InsideRuntime);
    }
    keeping_errno(|| signal::with_signals_blocked(|| TURN.holding(|| body(&Turn(())))))
}

/// A signal handler that interrupted the allocator cannot wait, and does not.
pub fn wait_for_running_scan() {
    let _ = in_turn(|_| Ok(()));
}

impl Turn {
    /// Fails if a seccomp filter may apply to the runtime. Call it before opening a file.
    pub fn ensure_unconfined(&self) -> Result<(), Failure> {
        if seccomp::applies_to_runtime() { Err(Failure::Sandboxed) } else { Ok(()) }
    }

    pub fn scan(&self, plan: Plan, mut query: Query<'_>) -> Result<Marker, Failure> {
        if THREADS_IN_EXEC.load(Relaxed) > 0 {
            return Err(Failure::DuringExec);
        }
        self.ensure_unconfined()?;
        let c_library = modules::shared_c_library().unwrap_or_default();
        let mut world = World::stop(&plan)?;
        for thread in &mut world.threads {
            // Its wrappers keep nothing there, but an idle worker's last job has left plenty.
            if thread.system_call.is_some_and(|call| c_library.contains(&call)) {
                thread.state.stack_pointer += RED_ZONE;
            }
        }
        // The stack that we are on may be a root, where the first search would leave its pointers.
        run_on_new_stack(STACK_SIZE, || answer(&plan, &world.threads, &mut query))
    }
}

fn answer(
    plan: &Plan,
    threads: &[StoppedThread],
    query: &mut Query<'_>,
) -> Result<Marker, Failure> {
    let mappings = match memory_map::mappings() {
        Err(_) if plan.is_last_chance => memory_map::mappings_by_trial()?,
        listed => listed?,
    };
    let watched = if let Query::IsReferenced(memory) = query { memory.clone() } else { 0..0 };
    let left_out = [&plan.left_out[..], std::slice::from_ref(&watched)].concat();
    let mark = |search, budget| {
        let memory = roots::memory(plan, threads, &mappings, left_out.clone(), search);
        let words = roots::words(plan.roots, threads, search);
        let mut marker = Marker::new(plan, watched.clone(), search, budget);
        words.for_each(|word| marker.add_word(word));
        memory.into_iter().for_each(|range| marker.add_memory(range));
        marker.follow().map(|()| marker)
    };

    let mut marker = mark(Search::Quick, plan.budget)?;
    let (Query::Garbage(is_ignored) | Query::Leaks(is_ignored)) = query else {
        return Ok(marker);
    };
    marker.mark_ignored(&mut **is_ignored)?;
    if marker.has_missed_a_block() {
        drop(marker);
        marker = mark(Search::Thorough, None)?;
        marker.mark_ignored(&mut **is_ignored)?;
        if matches!(query, Query::Leaks(_)) {
            marker.sort_out_lost()?;
        }
    }
    Ok(marker)
}
