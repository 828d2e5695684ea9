//! Where each thread's stack is, so that a scan can leave out the parts that are dead.
//!
//! A stack that is not on record is scanned in full, which at worst hides a leak.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;

use crate::base::lock::{Lock, RawLock};
use crate::sys::control_block::ControlBlock;
use crate::sys::cpu::{pinned, stack_pointer};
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

pub enum Provider {
    Kernel,
    /// It keeps the thread-locals and the control block on top, and caches it all for the next thread.
    Library {
        end: usize,
    },
    /// The program may use the memory for anything afterwards.
    Program,
}

pub struct Stack {
    pub frames: Range<usize>,
    pub provider: Provider,
}

struct Registry {
    /// The tasks' arguments are disguised, since moving the entries about leaves copies in the
    /// registers of other threads.
    tasks: BTreeMap<usize, Task>,
    tickets_issued: usize,
    stacks: BTreeMap<ControlBlock, Stack>,
}

static REGISTRY: Lock<Registry> =
    Lock::new(Registry { tasks: BTreeMap::new(), tickets_issued: 0, stacks: BTreeMap::new() });

pub fn lock() -> &'static RawLock {
    REGISTRY.raw()
}

pub fn add_main() {
    if let thread::Stack::Main(frames) = thread::stack() {
        let stack = Stack { frames, provider: Provider::Kernel };
        REGISTRY.with(|registry| registry.stacks.insert(ControlBlock::own(), stack));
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

/// Call on the new thread, just before the task's routine. `own_stack` asks the C library for the
/// whole of its stack.
#[inline(always)]
pub fn begin(ticket: usize, own_stack: fn() -> Range<usize>) -> Task {
    add_own(
        REGISTRY.with(|registry| registry.tasks[&ticket].has_own_stack),
        own_stack,
        stack_pointer(),
    );
    withdraw(ticket)
}

/// Call on a thread that is ending. Those of `thrd_create` start without our `pthread_create`.
pub fn add_own_if_unknown(own_stack: fn() -> Range<usize>) {
    if !REGISTRY.with(|registry| registry.stacks.contains_key(&ControlBlock::own())) {
        add_own(false, own_stack, stack_pointer());
    }
}

fn add_own(has_own_stack: bool, own_stack: fn() -> Range<usize>, top: usize) {
    let whole = own_stack();
    let provider =
        if has_own_stack { Provider::Program } else { Provider::Library { end: whole.end } };
    let stack = Stack { frames: whole.start..top, provider };
    REGISTRY.with(|Registry { stacks, .. }| {
        let overwritten = ControlBlock::within(&whole);
        while let Some((&old, _)) = stacks.range(overwritten.clone()).next() {
            stacks.remove(&old);
        }
        if !whole.is_empty() {
            stacks.insert(ControlBlock::own(), stack);
        }
    });
}

/// Forgets the other threads after `fork`, since the child may go on using objects on their stacks.
pub fn keep_only_own() {
    REGISTRY.with(|registry| registry.stacks.retain(|&thread, _| thread == ControlBlock::own()));
}

/// The top of the thread's stack that holds `address`, or `None` for a fiber's. The thread may have
/// exited.
pub fn top_above(address: usize) -> Option<usize> {
    REGISTRY.with(|registry| {
        let mut frames = registry.stacks.values().map(|stack| &stack.frames);
        frames.find(|frames| frames.contains(&address)).map(|frames| frames.end)
    })
}

pub fn waiting_arguments() -> Vec<usize> {
    REGISTRY.with(|registry| registry.tasks.values().map(|task| !task.argument).collect())
}

/// Visits each stack on record, with the registry locked. Its thread may have exited.
pub fn for_each(mut visit: impl FnMut(ControlBlock, &Stack)) {
    REGISTRY.with(|registry| {
        for (&thread, stack) in &registry.stacks {
            visit(thread, stack);
        }
    });
}
