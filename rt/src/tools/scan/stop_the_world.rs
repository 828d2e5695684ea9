//! Stops every other thread, by a signal whose handler describes the thread and then waits.
//!
//! A thread that holds one of the runtime's locks first runs on until it holds none. The scan and the
//! handler can therefore use those locks, and the private heap, like any other code. A thread that
//! blocks the signal can be stopped by `ptrace` instead.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use super::failure::Failure;
use super::plan::{Plan, Resumption};
use crate::base::backtrace::Suspended;
use crate::base::lock::{self, Lock, RawLock};
use crate::memory::fiber;
use crate::sys::control_block::ControlBlock;
use crate::sys::cpu::run_on_stack;
use crate::sys::interrupt::{self, ForcedStop, InterruptHandler, Interrupted, Snapshot};
use crate::sys::{signal, thread, thread_list, tls};

/// How often to ask whether a thread that does not answer has exited.
const POLL: Duration = Duration::from_millis(1);

/// The C library blocks the signal for a moment while it starts or ends a thread.
const BEFORE_FORCE: Duration = Duration::from_millis(100);

/// How often a thread that is held back at exit looks whether `exit` needs a lock that it holds.
const LINGER: Duration = Duration::from_secs(2);

const HANDLER_STACK_SIZE: usize = 64 << 10;

pub struct StoppedThread {
    pub control_block: ControlBlock,
    pub state: Suspended,
    pub signal_stack: Range<usize>,
    /// The runtime's own thread-locals, which remember blocks.
    pub runtime_data: Range<usize>,
    pub has_switched_fibers: bool,
    /// The instruction of the system call in which it waits.
    pub system_call: Option<usize>,
}

impl StoppedThread {
    /// Describes the calling thread.
    fn own(state: Suspended, system_call: Option<usize>) -> StoppedThread {
        let thread_locals = tls::Block::own();
        StoppedThread {
            control_block: ControlBlock::own(),
            state,
            signal_stack: signal::own_stack(),
            runtime_data: thread_locals.range(),
            // SAFETY: the thread-locals are the caller's.
            has_switched_fibers: unsafe { fiber::has_switched(thread_locals) },
            system_call,
        }
    }

    /// Describes a thread that was stopped by force, unless it holds one of the runtime's locks.
    fn forced(stop: &ForcedStop) -> Option<StoppedThread> {
        let (control_block, thread_locals) = stop.storage()?;
        // SAFETY: the thread stays stopped while `stop` exists.
        let (holds_a_lock, has_switched_fibers) =
            unsafe { (lock::any_held_by(thread_locals), fiber::has_switched(thread_locals)) };
        if holds_a_lock {
            return None;
        }
        let Snapshot { lowest_live_address, registers, system_call } = stop.snapshot();
        Some(StoppedThread {
            control_block,
            state: Suspended { stack_pointer: lowest_live_address, registers },
            signal_stack: 0..0,
            runtime_data: thread_locals.range(),
            has_switched_fibers,
            system_call,
        })
    }
}

/// One attempt to stop every thread.
struct Round {
    /// The thread that is about to end the process, if that is why the scan is made.
    exiting: Option<i32>,
    stopped: Vec<StoppedThread>,
}

struct State {
    /// Threads that were sent the signal and have not yet handled it, in this round or an earlier.
    awaited: BTreeSet<i32>,
    /// There is no round while no scan wants the threads stopped.
    round: Option<Round>,
    /// The program's own signal stack may have little room beyond what the kernel took.
    handler_stack: Vec<u8>,
}

static STATE: Lock<State> =
    Lock::new(State { awaited: BTreeSet::new(), round: None, handler_stack: Vec::new() });
static TIMES_ALL_ANSWERED: AtomicU32 = AtomicU32::new(0);
static ROUNDS_ENDED: AtomicU32 = AtomicU32::new(0);

pub fn lock() -> &'static RawLock {
    STATE.raw()
}

/// The threads stay stopped until this is dropped.
pub struct World {
    /// The scanning thread included.
    pub threads: Vec<StoppedThread>,
    forced_stops: Vec<ForcedStop>,
}

impl World {
    pub fn stop(plan: &Plan) -> Result<World, Failure> {
        let Plan { stop_timeout, resumption, is_last_chance, .. } = *plan;
        let own = StoppedThread::own(plan.caller.clone(), None);
        let mut world = World { threads: vec![own], forced_stops: Vec::new() };
        if is_last_chance {
            STATE.with(|shared| shared.awaited.clear());
        }
        // While a thread ignores an earlier round's signal, there is no point in stopping the others.
        world.wait_for_answers(plan)?;

        let exiting = (resumption == Resumption::BeforeExit).then(thread::id);
        STATE.with(|shared| {
            shared.round = Some(Round { exiting, stopped: Vec::new() });
            shared.handler_stack.reserve(HANDLER_STACK_SIZE);
        });
        let mut known = BTreeSet::from([thread::id()]);
        // A thread can start another until it has stopped.
        loop {
            let all = match thread_list::ids() {
                Err(_) if is_last_chance => thread_list::ids_by_trial(),
                listed => listed?,
            };
            let new: Vec<_> = all.iter().copied().filter(|&id| known.insert(id)).collect();
            // A listing can skip a thread when another exits meanwhile.
            if new.is_empty() && thread_list::count().is_none_or(|count| count <= all.len()) {
                break;
            }
            let running: Vec<_> =
                new.into_iter().filter(|&id| thread_list::runs_program_code(id)).collect();
            if !running.is_empty() {
                interrupt::catch_with::<Stopper>();
            }
            STATE.with(|shared| shared.awaited.extend(&running));
            let unsent: Vec<_> = running.into_iter().filter(|&id| !interrupt::send(id)).collect();
            for id in &unsent {
                STATE.with(|shared| shared.awaited.remove(id));
            }
            if let Some(thread) = unsent.into_iter().find(|&id| thread_list::runs_program_code(id))
            {
                return Err(Failure::NotStopped { thread, stop_timeout });
            }
            world.wait_for_answers(plan)?;
        }
        STATE.with(|shared| {
            if let Some(round) = &mut shared.round {
                world.threads.append(&mut round.stopped);
            }
        });
        Ok(world)
    }

    fn wait_for_answers(&mut self, plan: &Plan) -> Result<(), Failure> {
        let Plan { stop_timeout, is_last_chance, .. } = *plan;
        let started = Instant::now();
        loop {
            let times = TIMES_ALL_ANSWERED.load(Acquire);
            let Some(id) = STATE.with(|shared| shared.awaited.first().copied()) else {
                return Ok(());
            };
            let waited = started.elapsed();
            let blocks_the_signal = || waited > BEFORE_FORCE && interrupt::is_blocked_by(id);
            if !thread_list::runs_program_code(id) {
                STATE.with(|shared| shared.awaited.remove(&id));
            } else if is_last_chance
                && blocks_the_signal()
                && self.stop_by_force(id, started + stop_timeout)
            {
                continue;
            } else if waited > stop_timeout {
                return Err(Failure::NotStopped { thread: id, stop_timeout });
            } else {
                thread::wait_while_for(&TIMES_ALL_ANSWERED, times, POLL);
            }
        }
    }

    fn stop_by_force(&mut self, id: i32, deadline: Instant) -> bool {
        let Some(stop) = ForcedStop::of(id, deadline) else { return false };
        let Some(stopped) = StoppedThread::forced(&stop) else { return false };
        // It may have answered meanwhile.
        if STATE.with(|shared| shared.awaited.remove(&id)) {
            self.threads.push(stopped);
            self.forced_stops.push(stop);
        }
        true
    }
}

impl Drop for World {
    fn drop(&mut self) {
        STATE.with(|shared| {
            shared.round = None;
            // Release: the scan has read the threads' memory before they change it again.
            ROUNDS_ENDED.fetch_add(1, Release);
        });
        thread::wake_all(&ROUNDS_ENDED);
    }
}

/// What a thread that has answered the signal must wait for.
#[derive(Clone, Copy)]
struct Wait {
    /// The thread stays stopped while [`ROUNDS_ENDED`] has this value.
    rounds_ended: u32,
    /// It then stays back until this thread has ended the process, since the signal cut a wait short.
    exiting: Option<i32>,
}

struct Stopper;

impl InterruptHandler for Stopper {
    #[inline(always)]
    fn on_interrupt(interrupted: Interrupted<'_>) {
        if lock::any_held() {
            return lock::interrupt_again_when_free();
        }
        let mut wait = None;
        on_handler_stack(&mut |shared| wait = answer(shared, interrupted));
        let Some(Wait { rounds_ended, exiting }) = wait else { return };
        while ROUNDS_ENDED.load(Acquire) == rounds_ended {
            thread::wait_while(&ROUNDS_ENDED, rounds_ended);
        }
        let Some(exiting) = exiting else { return };
        let mut is_exit_blocked = false;
        while !is_exit_blocked {
            thread::sleep(LINGER);
            on_handler_stack(&mut |_| is_exit_blocked = thread_list::waits_for_a_lock(exiting));
        }
    }
}

#[inline(always)]
fn on_handler_stack(body: &mut dyn FnMut(&mut State)) {
    STATE.with(|shared| {
        let mut stack = std::mem::take(&mut shared.handler_stack);
        run_on_stack(stack.spare_capacity_mut(), &mut || body(shared));
        // The vector that this replaces is empty, and dropping it here would take more of the
        // stack.
        std::mem::forget(std::mem::replace(&mut shared.handler_stack, stack));
    });
}

/// Notes that the calling thread has got the signal. Returns `None` if it need not stop.
#[inline(never)]
fn answer(shared: &mut State, interrupted: Interrupted<'_>) -> Option<Wait> {
    let was_awaited = shared.awaited.remove(&thread::id());
    if shared.awaited.is_empty() {
        TIMES_ALL_ANSWERED.fetch_add(1, Release);
        thread::wake_all(&TIMES_ALL_ANSWERED);
    }
    let round = shared.round.as_mut().filter(|_| was_awaited)?;
    let Snapshot { lowest_live_address, registers, system_call } = interrupted.snapshot();
    let state = Suspended { stack_pointer: lowest_live_address, registers };
    round.stopped.push(StoppedThread::own(state, system_call));
    let exiting = round.exiting.filter(|_| interrupted.was_woken());
    Some(Wait { rounds_ended: ROUNDS_ENDED.load(Relaxed), exiting })
}
