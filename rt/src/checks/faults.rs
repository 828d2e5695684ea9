//! Reports fatal signals.

use coretrace_abi::kind::Kind;
use coretrace_abi::shadow::Mark;

use crate::base::lock;
use crate::base::settings::{self, Handling};
use crate::diagnosis::finding::{Action, Finding};
use crate::diagnosis::report;
use crate::memory::object::Storage;
use crate::memory::{lookup, shadow};
use crate::sys::fault::{self, Cause, Fault, FaultHandler, NULL_AREA, Recovery};
use crate::sys::memory::{PAGE, is_readable};
use crate::sys::{signal_calls, ubsan};

/// How far above the stack pointer the first touch of a new frame can be.
const LARGEST_FRAME: usize = 1 << 30;

pub fn install_handlers() {
    for cause in Cause::ALL {
        let handling = handling(cause);
        if !matches!(handling, Handling::Never | Handling::IfUnclaimed) {
            ubsan::release_signal(cause);
        }
        if !matches!(handling, Handling::Never | Handling::Default) {
            fault::catch_with::<Reporter>(cause);
        }
        if handling == Handling::Exclusive {
            signal_calls::reserve(cause);
        }
    }
}

fn handling(cause: Cause) -> Handling {
    let signals = &settings::get().signals;
    match cause {
        Cause::Protection => signals.segv,
        Cause::Bus => signals.bus,
        Cause::Arithmetic => signals.fpe,
        Cause::IllegalInstruction => signals.ill,
        Cause::Trap => signals.trap,
        Cause::Abort => signals.abort,
    }
}

struct Reporter;

impl FaultHandler for Reporter {
    fn recover(address: usize) -> Recovery {
        shadow::gap::judge_fault(address)
    }

    fn on_fault(fault: &Fault) {
        let is_wanted = !fault.was_sent || handling(fault.cause) != Handling::IfUnclaimed;
        // A fault inside the runtime cannot be reported, since looking further could deadlock.
        if is_wanted && !lock::any_held() {
            report::submit_fatal(classify(fault), fault.caller, fault.stack_pointer);
        }
    }
}

fn classify(fault: &Fault) -> Finding {
    let known = fault.address;
    let object = known
        .and_then(lookup::object_near)
        .filter(|object| !matches!(object.storage, Storage::Local { .. }));
    let kind = match (known, &object) {
        _ if fault.cause == Cause::Arithmetic => Kind::ArithmeticFault,
        _ if fault.cause == Cause::IllegalInstruction => Kind::IllegalInstruction,
        _ if fault.cause == Cause::Trap => Kind::Trap,
        _ if fault.cause == Cause::Abort => Kind::Abort,
        (Some(0..NULL_AREA), _) => Kind::NullDereference,
        (_, Some(object)) if !object.is_live() => Kind::HeapUseAfterFree,
        (Some(address), _) if shadow::mark(address) == Some(Mark::HeapRedzone) => {
            Kind::HeapBufferOverflow
        }
        (Some(address), None)
            if fault.cause == Cause::Protection && is_on_stack(address, fault) =>
        {
            Kind::StackOverflow
        }
        _ => Kind::WildAccess,
    };
    let action = Action::Fault { signal: fault.signal, touch: known.map(|_| fault.touch) };
    Finding { kind, action, address: known.unwrap_or(0), object, library_function: None }
}

fn is_on_stack(address: usize, fault: &Fault) -> bool {
    match address.checked_sub(fault.stack_pointer) {
        None => fault.stack_pointer - address <= PAGE,
        // An overflow that runs up and off the stack's top is near too, but leaves the stack usable.
        Some(above) => above < LARGEST_FRAME && !is_readable(fault.stack_pointer),
    }
}
