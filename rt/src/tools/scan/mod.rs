//! The conservative scan, which finds the heap blocks that the program can still reach.
//!
//! All threads are stopped (`world`) while pointers are followed (`marker`) from the program's memory
//! (`roots`). Meanwhile nothing may need a lock of the C library's or the loader's.

mod marker;
mod roots;
pub mod stacks;
pub mod world;

use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::Duration;

use crate::base::backtrace::{self, Suspended, TraceId};
use crate::base::lock::{self, RawLock};
use crate::base::modules;
use crate::memory::heap::{Block, Care};
use crate::sys::cpu::{RED_ZONE, run_on_stack};
use crate::sys::procfs::{self, Mapping};
use crate::sys::{probe, process, seccomp, signal};
use world::{Resumption, StoppedThread, World};

pub use marker::Marker;
pub use roots::Roots;

const STACK_SIZE: usize = 256 << 10;

/// What the caller wants to know, beyond which blocks are reachable.
pub enum Question<'a> {
    /// Whether anything points into this memory.
    IsReferenced(Range<usize>),
    /// Which blocks stay unreached when those that the function excuses count as roots too.
    Garbage(&'a mut dyn FnMut(&Block) -> bool),
    /// The same, with those blocks marked as lost or indirectly lost.
    Leaks(&'a mut dyn FnMut(&Block) -> bool),
}

/// Nearly all pointers are found quickly. A thorough search is made only before a block is called lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Search {
    Quick,
    /// Also finds those that are unaligned, in memory that cannot be read, in a mapping that replaced
    /// a part of the shadow, or in an `epoll` set.
    Thorough,
}

pub struct Plan {
    pub roots: Roots,
    /// Where the scanning thread's live state starts.
    pub caller: Suspended,
    /// Memory that is no root.
    pub left_out: Vec<Range<usize>>,
    pub follows_interior_pointers: bool,
    /// For the threads to stop.
    pub patience: Duration,
    /// Whether to use slow means where the signal or `/proc` fails, as no later scan may come.
    pub insists: bool,
    /// For the quick search, once the threads have stopped.
    pub budget: Option<Duration>,
    pub resumption: Resumption,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    NotStopped { thread: i32, patience: Duration },
    OverBudget,
    Proc(rustix::io::Errno),
    InsideRuntime,
    DuringExec,
    UnknownChild,
    Sandboxed,
}

impl From<rustix::io::Errno> for Failure {
    fn from(error: rustix::io::Errno) -> Failure {
        Failure::Proc(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::NotStopped { thread, patience } => write!(
                f,
                "thread {thread} could not be stopped in {patience:?}; it is stuck in the kernel, or blocks signal 33"
            ),
            Failure::OverBudget => f.write_str("the scan ran over CT_AUTOFREE_SCAN_BUDGET_MS"),
            Failure::Proc(error) => {
                write!(f, "it needs this process's /proc and a free file descriptor: {error}")
            }
            Failure::InsideRuntime => f.write_str("a signal handler interrupted the allocator"),
            Failure::DuringExec => f.write_str("another thread is calling exec"),
            Failure::Sandboxed => f.write_str(
                "the program's seccomp filter may forbid it; install that by `prctl` or `syscall`",
            ),
            Failure::UnknownChild => f.write_str("this child was not made by the C library's fork"),
        }
    }
}

/// Scans take turns. Waiting here does not count as holding a lock, so a waiter can be stopped.
static TURN: RawLock = RawLock::new();

/// The process whose blocks these are, and the first trace that it recorded itself.
static OWNER: AtomicI32 = AtomicI32::new(0);
static FIRST_OWN_TRACE: AtomicU32 = AtomicU32::new(0);

static THREADS_IN_EXEC: AtomicU32 = AtomicU32::new(0);

pub fn locks() -> impl Iterator<Item = &'static RawLock> {
    [&TURN, world::lock(), stacks::lock()].into_iter()
}

pub fn start() {
    OWNER.store(process::id(), Relaxed);
    stacks::add_main();
}

pub fn restart_in_child() {
    OWNER.store(process::id(), Relaxed);
    FIRST_OWN_TRACE.store(backtrace::start_new_era().0, Relaxed);
    THREADS_IN_EXEC.store(0, Relaxed);
    stacks::keep_only_own();
}

/// False before start-up, and in a child that was made without `fork`'s handlers.
pub fn is_possible() -> bool {
    OWNER.load(Relaxed) == process::id()
}

pub fn is_in_fork() -> bool {
    FIRST_OWN_TRACE.load(Relaxed) != 0
}

/// Whether the program asked us to leave the block alone, or inherited it from its parent.
pub fn is_excused(block: &Block) -> bool {
    block.request.care == Care::Ignore
        || block.request.trace < TraceId(FIRST_OWN_TRACE.load(Relaxed))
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
    process::keeping_errno(|| signal::with_signals_blocked(|| TURN.holding(|| body(&Turn(())))))
}

/// A signal handler that interrupted the allocator cannot wait, and does not.
pub fn wait_for_running_scan() {
    let _ = in_turn(|_| Ok(()));
}

impl Turn {
    /// Ask before opening a file.
    pub fn ensure_unconfined(&self) -> Result<(), Failure> {
        if seccomp::applies_to_runtime() { Err(Failure::Sandboxed) } else { Ok(()) }
    }

    pub fn scan(&self, plan: Plan, mut question: Question<'_>) -> Result<Marker, Failure> {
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
        let (mut stack, mut outcome) = (Vec::with_capacity(STACK_SIZE), None);
        run_on_stack(stack.spare_capacity_mut(), &mut || {
            outcome = Some(answer(&plan, &world.threads, &mut question));
        });
        outcome.expect("the body has run")
    }
}

fn answer(
    plan: &Plan,
    threads: &[StoppedThread],
    question: &mut Question<'_>,
) -> Result<Marker, Failure> {
    let mappings = match procfs::mappings() {
        Err(_) if plan.insists => {
            probe::mapped_ranges()?.into_iter().map(Mapping::unknown).collect()
        }
        listed => listed?,
    };
    let watched = if let Question::IsReferenced(memory) = question { memory.clone() } else { 0..0 };
    let left_out = [&plan.left_out[..], std::slice::from_ref(&watched)].concat();
    let mark = |search, budget| {
        let memory = plan.roots.memory(threads, &mappings, left_out.clone(), search);
        let words = plan.roots.words(threads, search);
        let mut marker =
            Marker::new(plan.follows_interior_pointers, watched.clone(), search, budget);
        words.for_each(|word| marker.add_word(word));
        memory.into_iter().for_each(|range| marker.add_memory(range));
        marker.follow().map(|()| marker)
    };

    let mut marker = mark(Search::Quick, plan.budget)?;
    let (Question::Garbage(is_excused) | Question::Leaks(is_excused)) = question else {
        return Ok(marker);
    };
    marker.excuse(&mut **is_excused)?;
    if marker.has_missed_a_block() {
        drop(marker);
        marker = mark(Search::Thorough, None)?;
        marker.excuse(&mut **is_excused)?;
        if matches!(question, Question::Leaks(_)) {
            marker.sort_out_lost()?;
        }
    }
    Ok(marker)
}
