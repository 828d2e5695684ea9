//! Stops every other thread, by a signal whose handler describes the thread and then waits.
//!
//! A thread that holds one of the runtime's locks first runs on until it holds none. The scan and the
//! handler can therefore use those locks, and the private heap, like any other code. A thread that
//! blocks the signal can be stopped by `ptrace` instead.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use super::{Failure, Plan};
use crate::base::backtrace::Suspended;
use crate::base::lock::{self, Lock, RawLock};
use crate::lifecycle::thread::Thread;
use crate::sys::cpu::{Descriptor, Interrupted, Traced, run_on_stack, with_thread};
use crate::sys::ptrace::Hold;
use crate::sys::{background, interrupt, probe, procfs, signal, thread};

/// How often to ask whether a thread that does not answer has exited.
const POLL: Duration = Duration::from_millis(1);

/// The C library blocks the signal for a moment while it starts or ends a thread.
const BEFORE_TRACING: Duration = Duration::from_millis(100);

/// How often a thread that is held back at exit looks whether `exit` needs a lock that it holds.
const LINGER: Duration = Duration::from_secs(2);

const HANDLER_STACK_SIZE: usize = 64 << 10;

pub struct StoppedThread {
    pub descriptor: Descriptor,
    pub state: Suspended,
    pub signal_stack: Range<usize>,
    /// The runtime's own thread-locals, which remember blocks.
    pub runtime_data: Range<usize>,
    pub has_switched_fibers: bool,
    /// The instruction of the system call in which it waits.
    pub system_call: Option<usize>,
}

impl StoppedThread {
    fn new(descriptor: Descriptor, thread: &Thread, state: Suspended) -> StoppedThread {
        let start = std::ptr::from_ref(thread) as usize;
        StoppedThread {
            descriptor,
            state,
            signal_stack: 0..0,
            runtime_data: start..start + size_of_val(thread),
            has_switched_fibers: thread.fiber.was_announced(),
            system_call: None,
        }
    }

    fn own(state: Suspended) -> StoppedThread {
        let own = with_thread(|thread| StoppedThread::new(Descriptor::own(), thread, state));
        StoppedThread { signal_stack: signal::own_stack(), ..own }
    }

    /// `None` if it holds one of the runtime's locks.
    fn traced(traced: &Traced) -> Option<StoppedThread> {
        let descriptor = traced.descriptor();
        let own = with_thread(|thread| std::ptr::from_ref(thread) as usize);
        let address = own.wrapping_sub(Descriptor::own().0).wrapping_add(descriptor.0);
        // SAFETY: static thread-locals are equally far from each descriptor, and their thread is stopped.
        let thread = descriptor.is_intact().then(|| unsafe { &*(address as *const Thread) })?;
        let (stack_pointer, registers) = (traced.lowest_live_address(), traced.registers());
        let stopped =
            StoppedThread::new(descriptor, thread, Suspended { stack_pointer, registers });
        let system_call = traced.system_call();
        (thread.locks_held.get() == 0).then_some(StoppedThread { system_call, ..stopped })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resumption {
    AtOnce,
    /// The process is about to end, so a thread whose wait we cut short need never find out.
    BeforeExit,
}

struct Round {
    /// The thread that is about to end the process, if that is why the scan is made.
    exiting: Option<i32>,
    stopped: Vec<StoppedThread>,
}

struct Roll {
    /// Threads that were sent the signal and have not yet handled it, in this round or an earlier.
    awaited: BTreeSet<i32>,
    /// `None` while no scan wants the threads stopped.
    round: Option<Round>,
    /// The program's own signal stack may have little room beyond what the kernel took.
    handler_stack: Vec<u8>,
}

static ROLL: Lock<Roll> =
    Lock::new(Roll { awaited: BTreeSet::new(), round: None, handler_stack: Vec::new() });
static TIMES_ALL_ANSWERED: AtomicU32 = AtomicU32::new(0);
static ROUNDS_ENDED: AtomicU32 = AtomicU32::new(0);

pub fn lock() -> &'static RawLock {
    ROLL.raw()
}

/// The threads stay stopped until this is dropped.
pub struct World {
    /// The scanning thread included.
    pub threads: Vec<StoppedThread>,
    holds: Vec<Hold>,
}

impl World {
    pub fn stop(plan: &Plan) -> Result<World, Failure> {
        let Plan { patience, resumption, insists, .. } = *plan;
        let own = StoppedThread::own(plan.caller.clone());
        let mut world = World { threads: vec![own], holds: Vec::new() };
        if insists {
            ROLL.with(|roll| roll.awaited.clear());
        }
        // While a thread ignores an earlier round's signal, there is no point in stopping the others.
        world.wait_for_answers(plan)?;

        let exiting = (resumption == Resumption::BeforeExit).then(thread::id);
        ROLL.with(|roll| {
            roll.round = Some(Round { exiting, stopped: Vec::new() });
            roll.handler_stack.reserve(HANDLER_STACK_SIZE);
        });
        let mut known = BTreeSet::from([thread::id()]);
        // A thread can start another until it has stopped.
        loop {
            let all = match listed() {
                Err(_) if insists => probe::thread_ids(),
                listed => listed?,
            };
            let new: Vec<_> = all.iter().copied().filter(|&id| known.insert(id)).collect();
            // A listing can skip a thread when another exits meanwhile.
            if new.is_empty() && procfs::thread_count().is_none_or(|count| count <= all.len()) {
                break;
            }
            let running: Vec<_> =
                new.into_iter().filter(|&id| procfs::runs_program_code(id)).collect();
            if !running.is_empty() {
                interrupt::catch_with(handle);
            }
            ROLL.with(|roll| roll.awaited.extend(&running));
            let unsent: Vec<_> = running.into_iter().filter(|&id| !interrupt::send(id)).collect();
            unsent.iter().for_each(|id| _ = ROLL.with(|roll| roll.awaited.remove(id)));
            if let Some(thread) = unsent.into_iter().find(|&id| procfs::runs_program_code(id)) {
                return Err(Failure::NotStopped { thread, patience });
            }
            world.wait_for_answers(plan)?;
        }
        ROLL.with(|roll| {
            roll.round.iter_mut().for_each(|round| world.threads.append(&mut round.stopped))
        });
        Ok(world)
    }

    fn wait_for_answers(&mut self, plan: &Plan) -> Result<(), Failure> {
        let Plan { patience, insists, .. } = *plan;
        let started = Instant::now();
        loop {
            let times = TIMES_ALL_ANSWERED.load(Acquire);
            let Some(id) = ROLL.with(|roll| roll.awaited.first().copied()) else { return Ok(()) };
            let waited = started.elapsed();
            let is_deaf =
                || waited > BEFORE_TRACING && procfs::blocks_signal(id, interrupt::SIGNAL);
            if !procfs::runs_program_code(id) {
                ROLL.with(|roll| roll.awaited.remove(&id));
            } else if insists && is_deaf() && self.stop_by_tracing(id, started + patience) {
                continue;
            } else if waited > patience {
                return Err(Failure::NotStopped { thread: id, patience });
            } else {
                thread::wait_while_for(&TIMES_ALL_ANSWERED, times, POLL);
            }
        }
    }

    fn stop_by_tracing(&mut self, id: i32, deadline: Instant) -> bool {
        let Some(hold) = Hold::on(id, deadline) else { return false };
        let Some(stopped) = StoppedThread::traced(hold.thread()) else { return false };
        // It may have answered meanwhile.
        if ROLL.with(|roll| roll.awaited.remove(&id)) {
            self.threads.push(stopped);
            self.holds.push(hold);
        }
        true
    }
}

impl Drop for World {
    fn drop(&mut self) {
        ROLL.with(|roll| {
            roll.round = None;
            // Release: the scan has read the threads' memory before they change it again.
            ROUNDS_ENDED.fetch_add(1, Release);
        });
        thread::wake_all(&ROUNDS_ENDED);
    }
}

/// A `/proc` of another namespace would list threads that are not ours.
fn listed() -> Result<Vec<i32>, Failure> {
    let ids = procfs::thread_ids()?;
    if ids.contains(&thread::id()) { Ok(ids) } else { Err(rustix::io::Errno::SRCH.into()) }
}

/// Whether one of the program's threads still runs. In doubt, one does.
pub fn has_program_threads() -> bool {
    let is_other = |id| !background::is_ours(id) && procfs::runs_program_code(id);
    !listed().is_ok_and(|ids| !ids.into_iter().any(is_other))
}

extern "C" fn handle(_: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    if interrupt::pass_on_if_foreign(info, context) {
        return;
    }
    if lock::any_held() {
        return lock::interrupt_again_when_free();
    }
    let (mut joined, mut exiting) = (None, None);
    on_handler_stack(&mut |roll| (joined, exiting) = answer(roll, Interrupted(context)).unzip());
    while let Some(rounds) = joined.filter(|&rounds| ROUNDS_ENDED.load(Acquire) == rounds) {
        thread::wait_while(&ROUNDS_ENDED, rounds);
    }
    while let Some(Some(thread)) = exiting {
        thread::sleep(LINGER);
        on_handler_stack(&mut |_| exiting = exiting.filter(|_| !procfs::waits_for_a_lock(thread)));
    }
}

#[inline(always)]
fn on_handler_stack(body: &mut dyn FnMut(&mut Roll)) {
    ROLL.with(|roll| {
        let mut stack = std::mem::take(&mut roll.handler_stack);
        run_on_stack(stack.spare_capacity_mut(), &mut || body(roll));
        // What it replaces is empty, and dropping it here would need room.
        std::mem::forget(std::mem::replace(&mut roll.handler_stack, stack));
    });
}

/// If the thread must stop: the count of ended rounds to wait out, and then whose exit to wait for.
#[inline(never)]
fn answer(roll: &mut Roll, interrupted: Interrupted<'_>) -> Option<(u32, Option<i32>)> {
    let was_awaited = roll.awaited.remove(&thread::id());
    if roll.awaited.is_empty() {
        TIMES_ALL_ANSWERED.fetch_add(1, Release);
        thread::wake_all(&TIMES_ALL_ANSWERED);
    }
    let round = roll.round.as_mut().filter(|_| was_awaited)?;
    let (stack_pointer, registers) = (interrupted.lowest_live_address(), interrupted.registers());
    let own = StoppedThread::own(Suspended { stack_pointer, registers });
    round.stopped.push(StoppedThread { system_call: interrupted.system_call(), ..own });
    Some((ROUNDS_ENDED.load(Relaxed), round.exiting.filter(|_| interrupted.was_woken())))
}
