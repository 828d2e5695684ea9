//! What traced functions call.

use std::ffi::CStr;
use std::sync::atomic::AtomicU32;

use coretrace_abi::hook;
use coretrace_abi::tracing::{Outcome, Returned};

use crate::diagnosis::tracing::calls;
use crate::sys::cpu::LiveCall;

entry_point!(hook!(enter_call), 1, enter, with_stack);
unsafe extern "C" fn enter(function: *const AtomicU32, call: LiveCall) -> u64 {
    // SAFETY: the plugin passes a description, which is this word and then a C string.
    let symbol =
        || unsafe { CStr::from_ptr(function.add(1).cast()) }.to_string_lossy().into_owned();
    // SAFETY: the plugin passes a description, which starts with this word.
    calls::enter(unsafe { &*function }, symbol, call)
}

#[unsafe(export_name = hook!(exit_call))]
extern "C" fn exit(token: u64, outcome: u64, bits: u64) {
    let outcome = Outcome::numbered(outcome as u32).unwrap_or(Outcome::Unknown);
    calls::exit(token, Returned { outcome, bits });
}

#[unsafe(export_name = hook!(resume_call))]
extern "C" fn resume(token: u64) {
    calls::resume(token);
}
