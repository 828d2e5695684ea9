//! Reports the fatal signals that the program's own instructions raise.

use coretrace_abi::kind::Kind;
use coretrace_abi::shadow::Mark;

use crate::base::lock;
use crate::diagnosis::finding::{Action, Finding};
use crate::diagnosis::report;
use crate::memory::object::Storage;
use crate::memory::{lookup, shadow};
use crate::sys::fault::{self, Cause, Fault, FaultHandler, NULL_AREA};
use crate::sys::memory::{PAGE, is_readable};

/// How far above the stack pointer the first touch of a new frame can be.
const LARGEST_FRAME: usize = 1 << 30;

pub fn install_handlers() {
    fault::catch_with::<Reporter>();
}

struct Reporter;

impl FaultHandler for Reporter {
    fn on_fault(fault: &Fault) {
        // A fault inside the runtime cannot be reported, since looking further could deadlock.
        if !lock::any_held() {
            report::submit_fatal(classify(fault), fault.caller);
        }
    }
}

fn classify(fault: &Fault) -> Finding {
    let is_arithmetic = fault.cause == Cause::Arithmetic;
    let known = fault.address.filter(|_| !is_arithmetic);
    let object = known
        .and_then(lookup::object_near)
        .filter(|object| !matches!(object.storage, Storage::Local { .. }));
    let kind = match (known, &object) {
        _ if is_arithmetic => Kind::ArithmeticFault,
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
    Finding { kind, action, address: known.unwrap_or(0), object }
}

fn is_on_stack(address: usize, fault: &Fault) -> bool {
    match address.checked_sub(fault.stack_pointer) {
        None => fault.stack_pointer - address <= PAGE,
        // An overflow that runs up and off the stack's top is near too, but leaves the stack usable.
        Some(above) => above < LARGEST_FRAME && !is_readable(fault.stack_pointer),
    }
}
