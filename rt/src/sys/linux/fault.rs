//! Catches the fatal signals that the program's own instructions raise.

use std::ffi::c_int;

use coretrace_abi::shadow::GRANULE;
use coretrace_abi::target::HOST;

use super::memory::is_readable;
use super::native::{Handler, SignalContext};
use super::signal;
use crate::sys::cpu::Caller;
use crate::sys::cpu::decode::{self, Peek};

/// Linux maps nothing this low, so a field or element of a null pointer lands here.
pub const NULL_AREA: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The address is not mapped, or its page does not allow the access.
    Protection,
    /// The address is mapped, but has no memory behind it or is misaligned.
    Bus,
    Arithmetic,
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
    /// The processor gives none for a non-canonical address, or for a misaligned vector.
    pub address: Option<usize>,
    pub touch: Touch,
    pub stack_pointer: usize,
}

pub trait FaultHandler {
    /// Runs in the signal's handler. The signal ends the process once this returns.
    fn on_fault(fault: &Fault);
}

/// Catches each signal of a fault, unless anyone has already chosen what it does.
pub fn catch_with<H: FaultHandler>() {
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE] {
        handle_if_default(signal, handle::<H>);
    }
}

fn handle_if_default(signal: c_int, handler: Handler) {
    // SAFETY: zeroes are a valid action, and the handler has the signature of `SA_SIGINFO`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
        {
            action.sa_sigaction = handler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn handle<H: FaultHandler>(
    number: c_int,
    info: &libc::siginfo_t,
    context: &mut SignalContext,
) {
    let was_sent = info.si_code <= 0;
    if !was_sent {
        // When the fast path of a virtual call cannot read the object, its slow path gets to warn of
        // that first. The program then makes the same read itself, and faults again.
        if let Some(cold_block) =
            decode::cold_block_of_vptr_read::<Probed>(context.program_counter())
        {
            return context.resume_at(cold_block);
        }
        H::on_fault(&Fault::read(number, info, context));
    }
    // The status and the core dump are then those of a plain build.
    signal::raise_by_default(number);
}

impl Fault {
    fn read(signal: c_int, info: &libc::siginfo_t, context: &SignalContext) -> Fault {
        let cause = match signal {
            libc::SIGFPE => Cause::Arithmetic,
            libc::SIGBUS => Cause::Bus,
            _ => Cause::Protection,
        };
        let (pc, stack_pointer) = (context.program_counter(), context.stack_pointer());
        // SAFETY: the signals that we handle all fill this field.
        let mut address =
            (info.si_code != libc::SI_KERNEL).then(|| unsafe { info.si_addr() } as usize);
        let mut return_address = pc + 1;
        let mut touch = if context.faulted_on_write() { Touch::Write } else { Touch::Read };
        if address == Some(pc) && cause != Cause::Arithmetic {
            // The program has called an address with no code, so the call is the place to report.
            touch = Touch::Execute;
            return_address =
                decode::return_address_on_entry::<Probed>(stack_pointer).unwrap_or(return_address);
        } else if decode::reads_shadow::<Probed>(pc) {
            touch = Touch::Unknown;
            address =
                address.map(|shadow| shadow.wrapping_sub(HOST.shadow_offset).wrapping_mul(GRANULE));
        }
        let caller = Caller { return_address, frame_pointer: context.frame_pointer() };
        Fault { cause, signal, caller, address, touch, stack_pointer }
    }
}

/// Memory that is read only once the kernel has confirmed it.
struct Probed;

impl Peek for Probed {
    fn bytes<const N: usize>(address: usize) -> Option<[u8; N]> {
        let is_mapped = is_readable(address) && is_readable(address.checked_add(N - 1)?);
        // SAFETY: both ends are readable, and less than a page lies between them.
        is_mapped.then(|| unsafe { (address as *const [u8; N]).read_volatile() })
    }
}
