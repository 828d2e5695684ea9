//! Interrupts another thread, whatever signals it blocks.
//!
//! glibc keeps a signal for making every thread change its user id. It lets no program block, catch
//! or wait for that one, and debuggers pass it on in silence. We borrow it, and hand glibc its own.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use super::control_block::ControlBlock;
use super::memory::Probed;
use super::native::{Handler, KernelAction, SignalContext, system_call};
use super::ptrace::Hold;
use super::signal::exchange_action;
use super::{process, procfs};
use crate::sys::tls;

const SIGNAL: c_int = 33;

/// glibc sends the signal with another code.
const OUR_CODE: c_int = libc::SI_QUEUE;

static GLIBC_HANDLER: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

/// What a thread was doing when a signal or a tracer stopped it.
pub struct Snapshot {
    /// The thread keeps nothing below this address of its stack.
    pub lowest_live_address: usize,
    pub registers: Vec<usize>,
    /// The instruction of the system call in which the thread waits.
    pub system_call: Option<usize>,
}

/// The calling thread, as the interruption found it.
#[derive(Clone, Copy)]
pub struct Interrupted<'a>(&'a SignalContext);

impl Interrupted<'_> {
    pub fn snapshot(self) -> Snapshot {
        Snapshot {
            lowest_live_address: self.0.lowest_live_address(),
            registers: self.0.registers(),
            system_call: self.0.system_call::<Probed>(),
        }
    }

    /// Whether the interruption made a system call fail, which the program will notice.
    pub fn was_woken(self) -> bool {
        self.0.result() == -libc::EINTR as usize && self.0.system_call::<Probed>().is_some()
    }
}

pub trait InterruptHandler {
    /// Runs with every signal blocked, on a stack that may have little space left.
    fn on_interrupt(interrupted: Interrupted<'_>);
}

/// Call only once there is a second thread, since glibc installs its handler when it makes one.
pub fn catch_with<H: InterruptHandler>() {
    // Remembered, because two mentions of a generic function need not give one address.
    static OURS: AtomicUsize = AtomicUsize::new(usize::MAX);
    let current = exchange_action(SIGNAL, None).handler;
    if current != OURS.load(Acquire) {
        GLIBC_HANDLER.store(current, Release);
        // It runs on the signal stack, as a fiber's own may be too small for the registers.
        let flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        let action = KernelAction::blocking_all(handle::<H>, flags);
        OURS.store(action.handler, Release);
        exchange_action(SIGNAL, Some(&action));
    }
}

extern "C" fn handle<H: InterruptHandler>(
    _: c_int,
    info: &libc::siginfo_t,
    context: &mut SignalContext,
) {
    if info.si_code == OUR_CODE {
        return H::on_interrupt(Interrupted(context));
    }
    let handler = GLIBC_HANDLER.load(Acquire);
    if handler != libc::SIG_DFL && handler != libc::SIG_IGN {
        // SAFETY: it was installed as this signal's handler.
        let handler: Handler = unsafe { std::mem::transmute(handler) };
        handler(SIGNAL, info, context);
    }
}

/// Whether the thread has blocked interruptions by a raw system call. It is true if that is unknown.
pub fn is_blocked_by(thread: i32) -> bool {
    let mask =
        procfs::status_line(thread, "SigBlk:").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    mask.is_none_or(|mask| mask >> (SIGNAL - 1) & 1 != 0)
}

/// A thread that a tracer has stopped, since no interruption reaches it. It runs on when this is
/// dropped.
pub struct ForcedStop(Hold);

impl ForcedStop {
    /// Call with signals blocked. It returns `None` if tracing is forbidden, as it is under a debugger.
    pub fn of(thread: i32, deadline: Instant) -> Option<ForcedStop> {
        Hold::on(thread, deadline).map(ForcedStop)
    }

    pub fn snapshot(&self) -> Snapshot {
        let thread = self.0.thread();
        Snapshot {
            lowest_live_address: thread.lowest_live_address(),
            registers: thread.registers(),
            system_call: thread.system_call::<Probed>(),
        }
    }

    /// The thread's control block and thread-locals, unless the C library did not set them up.
    pub fn storage(&self) -> Option<(ControlBlock, tls::Block)> {
        let pointer = self.0.thread().thread_pointer();
        let control_block = ControlBlock(pointer);
        control_block.is_intact().then(|| (control_block, tls::Block::at_thread_pointer(pointer)))
    }
}

/// Interrupts a thread of this process, and says whether the signal could be sent.
pub fn send(thread: i32) -> bool {
    // SAFETY: zeroes are a valid description, which the call only reads.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        info.si_code = OUR_CODE;
        let [process, thread, signal] = [process::id(), thread, SIGNAL].map(|it| it as usize);
        let info = &raw const info as usize;
        system_call(libc::SYS_rt_tgsigqueueinfo, [process, thread, signal, info]).is_ok()
    }
}
