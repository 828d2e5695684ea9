//! Reports the fatal signals that the program's own instructions raise.

use std::ffi::c_int;

use coretrace_abi::kind::Kind;
use coretrace_abi::shadow::Mark;

use crate::base::lock;
use crate::checks::virtual_calls;
use crate::diagnosis::report::{self, Action, Finding};
use crate::memory::object::{Object, Storage};
use crate::memory::shadow;
use crate::sys::cpu::{self, Fault};
use crate::sys::memory::{PAGE, is_readable};
use crate::sys::signal;

/// Linux maps nothing this low, so a field or element of a null pointer lands here.
const NULL_AREA: usize = 64 << 10;

/// How far above the stack pointer the first touch of a new frame can be.
const LARGEST_FRAME: usize = 1 << 30;

pub fn install_handlers() {
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE] {
        signal::handle_if_default(signal, handle);
    }
}

extern "C" fn handle(number: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let was_sent = info.si_code <= 0;
    if !was_sent && cpu::divert(context, virtual_calls::recovery::way_out_of) {
        return;
    }
    if !was_sent && !lock::any_held() {
        let fault = Fault::read(info, context);
        report::submit_fatal(classify(number, &fault), fault.caller);
    }
    // The status and the core dump are then those of a plain build.
    signal::raise_by_default(number);
}

fn classify(signal: c_int, fault: &Fault) -> Finding {
    let is_arithmetic = signal == libc::SIGFPE;
    let known = fault.address.filter(|_| !is_arithmetic);
    let object = known
        .and_then(Object::near)
        .filter(|object| !matches!(object.storage, Storage::Local { .. }));
    let kind = match (known, &object) {
        _ if is_arithmetic => Kind::ArithmeticFault,
        (Some(0..NULL_AREA), _) => Kind::NullDereference,
        (_, Some(object)) if !object.is_live() => Kind::HeapUseAfterFree,
        (Some(address), _) if shadow::mark(address) == Some(Mark::HeapRedzone) => {
            Kind::HeapBufferOverflow
        }
        (Some(address), None) if signal == libc::SIGSEGV && is_on_stack(address, fault) => {
            Kind::StackOverflow
        }
        _ => Kind::WildAccess,
    };
    let action = Action::Fault { signal, touch: known.map(|_| fault.touch) };
    Finding { kind, action, address: known.unwrap_or(0), object }
}

fn is_on_stack(address: usize, fault: &Fault) -> bool {
    match address.checked_sub(fault.stack_pointer) {
        None => fault.stack_pointer - address <= PAGE,
        // An overflow that runs up and off the stack's top is near too, but leaves the stack usable.
        Some(above) => above < LARGEST_FRAME && !is_readable(fault.stack_pointer),
    }
}
