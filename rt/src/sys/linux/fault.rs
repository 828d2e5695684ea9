//! Catches fatal signals.

use std::ffi::c_int;

use coretrace_abi::shadow::GRANULE;
use coretrace_abi::target::HOST;

use super::memory::Probed;
use super::native::{Handler, SignalContext};
use super::signal;
use crate::sys::cpu::Caller;

/// Linux maps nothing this low, so a field or element of a null pointer lands here.
pub const NULL_AREA: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The address is not mapped, or its page does not allow the access.
    Protection,
    /// The address is mapped, but has no memory behind it or is misaligned.
    Bus,
    Arithmetic,
    IllegalInstruction,
    Trap,
    Abort,
}

impl Cause {
    pub const ALL: [Cause; 6] = [
        Cause::Protection,
        Cause::Bus,
        Cause::Arithmetic,
        Cause::IllegalInstruction,
        Cause::Trap,
        Cause::Abort,
    ];

    pub(super) fn signal(self) -> c_int {
        match self {
            Cause::Protection => libc::SIGSEGV,
            Cause::Bus => libc::SIGBUS,
            Cause::Arithmetic => libc::SIGFPE,
            Cause::IllegalInstruction => libc::SIGILL,
            Cause::Trap => libc::SIGTRAP,
            Cause::Abort => libc::SIGABRT,
        }
    }
}

/// What a faulting instruction was doing with its address.
#[derive(Clone, Copy)]
pub enum Touch {
    Read,
    Write,
    Execute,
    Unknown,
}

/// What the processor says about a fatal signal.
pub struct Fault {
    pub cause: Cause,
    /// The number of the signal, which reports show.
    pub signal: i32,
    /// The faulting instruction, as if it had called us.
    pub caller: Caller,
    /// Whether a call such as `kill` or `raise` sent the signal, and no instruction raised it.
    pub was_sent: bool,
    /// Only a bad access has one. The processor gives none for a non-canonical address, or for a
    /// misaligned vector.
    pub address: Option<usize>,
    pub touch: Touch,
    pub stack_pointer: usize,
}

/// Whether a thread can go on after a fault.
#[derive(PartialEq, Eq)]
pub enum Recovery {
    /// The cause is gone.
    Retry,
    None,
    /// The address does not say.
    Unknown,
}

pub trait FaultHandler {
    fn recover(address: usize) -> Recovery;
    /// Runs in the signal's handler. The signal ends the process once this returns.
    fn on_fault(fault: &Fault);
}

/// Catches the signal, unless anyone has already chosen what it does.
pub fn catch_with<H: FaultHandler>(cause: Cause) {
    let handler: Handler = handle::<H>;
    // SAFETY: zeroes are a valid action, and the handler has the signature of `SA_SIGINFO`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(cause.signal(), std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
        {
            action.sa_sigaction = handler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(cause.signal(), &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn handle<H: FaultHandler>(
    number: c_int,
    info: &libc::siginfo_t,
    context: &mut SignalContext,
) {
    let cause = Cause::ALL.into_iter().find(|cause| cause.signal() == number);
    if let Some(cause) = cause.filter(|&cause| cause != Cause::Abort || !signal::is_aborting()) {
        let was_sent = info.si_code <= 0;
        if !was_sent && matches!(cause, Cause::Protection | Cause::Bus) {
            // SAFETY: the signal of a bad access fills this field, or leaves it zero.
            let recovery = H::recover(unsafe { info.si_addr() } as usize);
            // When a fast path has faulted in place of the program, the program goes on and faults itself.
            if recovery == Recovery::Retry
                || recovery == Recovery::Unknown && context.leave_fast_path::<Probed>()
            {
                return;
            }
        }
        H::on_fault(&Fault::read(cause, was_sent, info, context));
    }
    // The status and the core dump are then those of a plain build.
    signal::raise_by_default(number);
}

impl Fault {
    fn read(
        cause: Cause,
        was_sent: bool,
        info: &libc::siginfo_t,
        context: &SignalContext,
    ) -> Fault {
        let (pc, stack_pointer) = (context.program_counter(), context.stack_pointer());
        let is_access = !was_sent && matches!(cause, Cause::Protection | Cause::Bus);
        // SAFETY: the signal of a bad access fills this field.
        let mut address = (is_access && info.si_code != libc::SI_KERNEL)
            .then(|| unsafe { info.si_addr() } as usize);
        let mut return_address = pc + 1;
        let mut touch = match context.faulted_on_write::<Probed>() {
            Some(true) => Touch::Write,
            Some(false) => Touch::Read,
            None => Touch::Unknown,
        };
        if address == Some(pc) {
            // The program has called an address with no code, so the call is the place to report.
            touch = Touch::Execute;
            return_address = context.return_address_on_entry::<Probed>().unwrap_or(return_address);
        } else if context.reads_shadow::<Probed>() {
            touch = Touch::Unknown;
            address =
                address.map(|shadow| shadow.wrapping_sub(HOST.shadow_offset).wrapping_mul(GRANULE));
        }
        let caller = Caller { return_address, frame_pointer: context.frame_pointer() };
        Fault { cause, signal: cause.signal(), caller, was_sent, address, touch, stack_pointer }
    }
}
