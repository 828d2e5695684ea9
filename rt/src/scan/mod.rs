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

pub use marker::Marker;
pub use roots::Roots;

use crate::cpu::RED_ZONE;
use crate::heap::{Block, Care};
use crate::lock::{self, RawLock};
use crate::modules;
use crate::os::{process, signal};
use crate::trace::{self, Suspended, TraceId};
use world::{Resumption, World};

/// What the caller wants to know, beyond which blocks are reachable.
pub enum Question<'a> {
    /// Whether anything points into this memory.
    IsReferenced(Range<usize>),
    /// Which blocks stay unreached when those that the function excuses count as roots too.
    Garbage(&'a mut dyn FnMut(&Block) -> bool),
    /// The same, with those blocks marked as lost or indirectly lost.
    Leaks(&'a mut dyn FnMut(&Block) -> bool),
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
    /// For following pointers, once they have.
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
                "thread {thread} could not be stopped in {patience:?}; it is stuck in the kernel, or blocks signal 33 by a raw system call"
            ),
            Failure::OverBudget => f.write_str("the scan ran over CT_AUTOFREE_SCAN_BUDGET_MS"),
            Failure::Proc(error) => {
                write!(f, "it needs this process's /proc and a free file descriptor: {error}")
            }
            Failure::InsideRuntime => f.write_str("a signal handler interrupted the allocator"),
            Failure::DuringExec => f.write_str("another thread is calling exec"),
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
    FIRST_OWN_TRACE.store(trace::start_new_era().0, Relaxed);
    THREADS_IN_EXEC.store(0, Relaxed);
    stacks::keep_only_own();
}

/// False before start-up, and in a child that was made without `fork`'s handlers.
pub fn is_possible() -> bool {
    OWNER.load(Relaxed) == process::id()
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
    pub fn scan(&self, mut plan: Plan, question: Question<'_>) -> Result<Marker, Failure> {
        if THREADS_IN_EXEC.load(Relaxed) > 0 {
            return Err(Failure::DuringExec);
        }
        let c_library = modules::shared_c_library().unwrap_or_default();
        let mut world = World::stop(plan.caller, plan.patience, plan.resumption)?;
        for thread in &mut world.threads {
            // Its wrappers keep nothing there, but an idle worker's last job has left plenty.
            if thread.system_call.is_some_and(|call| c_library.contains(&call)) {
                thread.state.stack_pointer += RED_ZONE;
            }
        }
        let watched =
            if let Question::IsReferenced(memory) = &question { memory.clone() } else { 0..0 };
        plan.left_out.push(watched.clone());
        let memory = plan.roots.memory(&world.threads, plan.left_out)?;
        let mut marker = Marker::new(plan.follows_interior_pointers, watched, plan.budget);
        plan.roots.words(&world.threads).for_each(|word| marker.add_word(word));
        memory.into_iter().for_each(|range| marker.add_memory(range));
        marker.follow()?;
        match question {
            Question::IsReferenced(_) => {}
            Question::Garbage(is_excused) => marker.excuse(is_excused)?,
            Question::Leaks(is_excused) => {
                marker.excuse(is_excused).and_then(|()| marker.sort_out_lost())?
            }
        }
        Ok(marker)
    }
}
