//! The bottom layer: every call to the processor, the kernel, the loader and the C library.
//!
//! It may not know any other layer, and so takes none of the runtime's locks and writes no log. No
//! type of `libc` appears in what it offers, and no other layer names `libc`, `rustix` or `asm!`.
//!
//! A port to another system adds a sibling of `linux` with the modules that are listed below. A port to
//! another processor adds a folder to `arch`, and one to `linux`.

#[macro_use]
pub mod arch;
#[cfg(target_os = "linux")]
#[macro_use]
mod linux;
pub mod tls;

pub use arch as cpu;
#[cfg(target_os = "linux")]
pub use linux::{
    Error, Result, background, c_arguments, c_requests, c_strings, c_structs, control_block, errno,
    fault, file, geometry, interpose, interrupt, loader, memory, memory_map, output, pattern,
    process, redirect, seccomp, signal, signal_calls, thread, thread_list, transparency, ubsan,
    unwind_tables,
};
#[cfg(all(target_os = "linux", not(test)))]
pub use linux::{imports, seccomp_calls};
