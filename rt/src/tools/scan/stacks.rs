//! Where each thread's stack is, so that a scan can leave out the parts that are dead.
//!
//! A stack that is not on record is scanned in full, which at worst hides a leak.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;

use super::Roots;
use super::world::StoppedThread;
use crate::base::lock::{Lock, RawLock};
use crate::sys::cpu::{Descriptor, pinned, stack_pointer};
use crate::sys::memory::words;
use crate::sys::procfs::Mapping;
use crate::sys::thread;

pub type Routine = extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// A thread that has been asked for, and whose argument nothing else may hold until it runs.
pub struct Task {
    pub routine: Routine,
    pub argument: usize,
    pub has_own_stack: bool,
}

impl Task {
    /// Call with the lock held, so that no scan runs while nothing shows the argument.
    fn toggle_disguise(self) -> Task {
        Task { argument: pinned(!self.argument), ..self }
    }
}

enum Provider {
    Kernel,
    /// It keeps the thread-locals and the descriptor on top, and caches it all for the next thread.
    Library {
        end: usize,
    },
    /// The program may use the memory for anything afterwards.
    Program,
}

struct Stack {
    frames: Range<usize>,
    provider: Provider,
}

struct Registry {
    /// Disguised, since moving the entries about leaves copies in the registers of other threads.
    tasks: BTreeMap<usize, Task>,
    tickets_issued: usize,
    stacks: BTreeMap<Descriptor, Stack>,
}

static REGISTRY: Lock<Registry> =
    Lock::new(Registry { tasks: BTreeMap::new(), tickets_issued: 0, stacks: BTreeMap::new() });

pub fn lock() -> &'static RawLock {
    REGISTRY.raw()
}

pub fn add_main() {
    if let thread::Stack::Main(frames) = thread::stack() {
        let stack = Stack { frames, provider: Provider::Kernel };
        REGISTRY.with(|registry| registry.stacks.insert(Descriptor::own(), stack));
    }
}

/// Returns the ticket with which to claim the task.
pub fn deposit(task: Task) -> usize {
    REGISTRY.with(|registry| {
        registry.tickets_issued += 1;
        registry.tasks.insert(registry.tickets_issued, task.toggle_disguise());
        registry.tickets_issued
    })
}

pub fn withdraw(ticket: usize) -> Task {
    REGISTRY
        .with(|registry| registry.tasks.remove(&ticket).map(Task::toggle_disguise))
        .expect("a ticket is used once")
}

/// Call on the new thread, just before the task's routine.
#[inline(always)]
pub fn begin(ticket: usize) -> Task {
    add_own(REGISTRY.with(|registry| registry.tasks[&ticket].has_own_stack), stack_pointer());
    withdraw(ticket)
}

/// Call on a thread that is ending. Those of `thrd_create` start without our `pthread_create`.
pub fn add_own_if_unknown() {
    if !REGISTRY.with(|registry| registry.stacks.contains_key(&Descriptor::own())) {
        add_own(false, stack_pointer());
    }
}

fn add_own(has_own_stack: bool, top: usize) {
    let whole = crate::diagnosis::tracing::unseen(thread::own_stack);
    let provider =
        if has_own_stack { Provider::Program } else { Provider::Library { end: whole.end } };
    let stack = Stack { frames: whole.start..top, provider };
    REGISTRY.with(|Registry { stacks, .. }| {
        let overwritten = Descriptor(whole.start)..Descriptor(whole.end);
        while let Some((&old, _)) = stacks.range(overwritten.clone()).next() {
            stacks.remove(&old);
        }
        if !whole.is_empty() {
            stacks.insert(Descriptor::own(), stack);
        }
    });
}

/// After `fork`, the child may go on using objects on the stacks of the threads that it lacks.
pub fn keep_only_own() {
    REGISTRY.with(|registry| registry.stacks.retain(|&thread, _| thread == Descriptor::own()));
}

/// The top of the thread's stack that holds `address`, or `None` for a fiber's. The thread may have exited.
pub fn top_above(address: usize) -> Option<usize> {
    REGISTRY.with(|registry| {
        let mut frames = registry.stacks.values().map(|stack| &stack.frames);
        frames.find(|frames| frames.contains(&address)).map(|frames| frames.end)
    })
}

pub fn waiting_arguments() -> Vec<usize> {
    REGISTRY.with(|registry| registry.tasks.values().map(|task| !task.argument).collect())
}

/// The parts of stacks that are not among `roots`.
pub fn left_out(
    roots: Roots,
    threads: &[StoppedThread],
    mappings: &[Mapping],
) -> Vec<Range<usize>> {
    let running: BTreeMap<_, _> =
        threads.iter().map(|thread| (thread.descriptor, thread)).collect();
    let (mut dead, fiber_mark) = (Vec::new(), thread::fiber_return_address());
    REGISTRY.with(|registry| {
        for (&descriptor, Stack { frames, provider }) in &registry.stacks {
            // The record may be from an earlier, larger stack at the same place.
            let holder = mappings.partition_point(|mapping| mapping.range.end < frames.end);
            let bottom =
                mappings.get(holder).map_or(frames.end, |m| m.range.start.max(frames.start));
            let frames = bottom..frames.end;
            match (running.get(&descriptor), provider) {
                (Some(_), _) if !roots.stacks => dead.push(frames),
                (Some(thread), _) => dead.extend(below_stack_pointer(thread, frames, fiber_mark)),
                (None, Provider::Kernel) => dead.push(frames),
                (None, &Provider::Library { end }) if descriptor.is_intact() => {
                    dead.push(bottom..descriptor.0);
                    if !roots.joined_threads && descriptor.is_retired() {
                        dead.push(descriptor.0 + Descriptor::HEADER..end);
                    }
                }
                (None, _) => {}
            }
        }
    });
    dead
}

/// Nothing is known to be dead if the thread is on another stack. That can be an array in one of
/// its own frames, with live frames below it.
fn below_stack_pointer(
    thread: &StoppedThread,
    frames: Range<usize>,
    fiber_mark: usize,
) -> Option<Range<usize>> {
    let lowest = thread.state.stack_pointer;
    let is_on_own_stack = frames.contains(&lowest)
        && !thread.signal_stack.contains(&lowest)
        && !thread.has_switched_fibers
        // SAFETY: this is part of one mapping, on which the thread was running.
        && !unsafe { words(lowest..frames.end) }.any(|word| word == fiber_mark);
    is_on_own_stack.then_some(frames.start..lowest)
}
