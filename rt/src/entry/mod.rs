//! The top layer: every function that the runtime exports. `coretrace_abi::exports` must match them.
//!
//! It adapts C signatures to the lower layers, none of which may know it. Like them, it reaches the
//! system only through `sys`.

mod accesses;
mod allocation;
mod api;
mod autofree;
mod deep_bind;
mod early_start;
mod frames;
mod globals;
mod heap_checks_off;
mod leak_sanitizer;
mod libc_calls;
mod loading;
mod loops;
mod malloc;
mod operators;
mod other_sanitizers;
mod ownership;
mod raw_calls;
mod sanitizer;
mod signals;
mod threads;
mod tracing;
mod uninit;
mod virtual_calls;
mod wrappers;
