//! Stops a thread that no signal reaches, and reads its registers.
//!
//! No thread may trace its own process, so a helper process does, which shares our memory. It sends no
//! signal when it ends, and the program's `wait` does not see it. Its end lets the thread go on.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{PTracer, Pid, Signal, set_parent_process_death_signal, set_ptracer};

use super::native::{Traced, clone_task, system_call};
use super::thread;

const STACK_SIZE: usize = 64 << 10;
const POLL: Duration = Duration::from_micros(200);

/// The helper's state, which only ever grows.
const STARTING: u32 = 0;
const PERMITTED: u32 = 1;
const HOLDING: u32 = 2;
const FINISHED: u32 = 3;

struct Shared {
    thread: i32,
    state: AtomicU32,
    /// The helper writes it before `HOLDING`, and we read it afterwards.
    registers: UnsafeCell<MaybeUninit<Traced>>,
}

impl Shared {
    fn advance_to(&self, state: u32) {
        // Release pairs with the loads of the state, and so publishes the registers.
        self.state.fetch_max(state, Release);
        thread::wake_all(&self.state);
    }
}

/// The thread stays stopped until this is dropped.
pub struct Hold {
    helper: i32,
    shared: Box<Shared>,
    _stack: Vec<u8>,
}

impl Hold {
    /// Call with signals blocked. `None` if tracing is forbidden, as it is under a debugger.
    pub fn on(thread: i32, deadline: Instant) -> Option<Hold> {
        // Naming the helper as our tracer replaces the program's own choice, so that is the last resort.
        [false, true].into_iter().find_map(|names| Hold::attempt(thread, deadline, names))
    }

    fn attempt(thread: i32, deadline: Instant, names_tracer: bool) -> Option<Hold> {
        let registers = UnsafeCell::new(MaybeUninit::zeroed());
        let shared = Box::new(Shared { thread, state: AtomicU32::new(STARTING), registers });
        let mut stack = Vec::with_capacity(STACK_SIZE);
        let flags = libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_FILES | libc::CLONE_UNTRACED;
        // SAFETY: `drop` waits for the helper, which uses no thread-local and no lock.
        let helper = unsafe { clone_task(flags, stack.spare_capacity_mut(), help, &*shared) }?;
        let hold = Hold { helper, shared, _stack: stack };
        if names_tracer {
            // Yama lets a process trace only its descendants without this.
            set_ptracer(PTracer::ProcessID(Pid::from_raw(helper)?)).ok()?;
        }
        let state = &hold.shared.state;
        hold.shared.advance_to(PERMITTED);
        while state.load(Acquire) == PERMITTED && Instant::now() < deadline {
            thread::wait_while_for(state, PERMITTED, POLL);
        }
        (state.load(Acquire) == HOLDING).then_some(hold)
    }

    pub fn thread(&self) -> &Traced {
        // SAFETY: the helper has filled it, and writes no more.
        unsafe { (*self.shared.registers.get()).assume_init_ref() }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.shared.advance_to(FINISHED);
        let arguments = [self.helper as usize, 0, libc::__WALL as usize, 0];
        // SAFETY: the call is asked for no result.
        let _ = retry_on_intr(|| unsafe { system_call(libc::SYS_wait4, arguments) });
    }
}

extern "C" fn help(shared: &Shared) {
    let wait_out = |state| {
        while shared.state.load(Acquire) == state {
            thread::wait_while(&shared.state, state);
        }
    };
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    wait_out(STARTING);
    shared.advance_to(if stop(shared).is_ok() { HOLDING } else { FINISHED });
    wait_out(HOLDING);
}

/// This polls, since `wait` would swallow a signal that the thread was about to take.
fn stop(shared: &Shared) -> Result<(), Errno> {
    // SAFETY: the only requests that write anything get their own part of the registers.
    let request = |request: u32, set: usize, data: usize| unsafe {
        system_call(libc::SYS_ptrace, [request as usize, shared.thread as usize, set, data])
            .map(drop)
    };
    request(libc::PTRACE_SEIZE, 0, 0)?;
    request(libc::PTRACE_INTERRUPT, 0, 0)?;
    let read = |(set, offset, iov_len)| {
        let mut part = libc::iovec {
            iov_base: shared.registers.get().wrapping_byte_add(offset).cast(),
            iov_len,
        };
        request(libc::PTRACE_GETREGSET, set as usize, &raw mut part as usize)
    };
    loop {
        match Traced::PARTS.into_iter().try_for_each(read) {
            Err(Errno::SRCH) if shared.state.load(Acquire) == PERMITTED => thread::sleep(POLL),
            outcome => return outcome,
        }
    }
}
