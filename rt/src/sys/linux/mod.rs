//! Linux with glibc.
//!
//! Calls on the allocation path go straight to the kernel, and leave `errno` alone. No call reaches
//! a function of the program's that has the same name; `imports` sees to that.

#[macro_use]
mod native;
#[macro_use]
pub mod interpose;

pub mod background;
pub mod c_arguments;
pub mod c_requests;
pub mod c_strings;
pub mod c_structs;
pub mod control_block;
pub mod errno;
pub mod fault;
pub mod file;
mod find_object;
pub mod geometry;
#[cfg(not(test))]
pub mod imports;
pub mod interrupt;
mod link_map;
pub mod loader;
pub mod memory;
pub mod memory_map;
pub mod output;
pub mod pattern;
pub mod process;
mod procfs;
mod ptrace;
pub mod redirect;
pub mod seccomp;
#[cfg(not(test))]
pub mod seccomp_calls;
pub mod signal;
pub mod signal_calls;
mod symbol_table;
pub mod thread;
pub mod thread_list;
pub mod transparency;
pub mod ubsan;
pub mod unwind_tables;

/// Why the system refused a call. Making or copying one allocates nothing.
pub type Error = rustix::io::Errno;
pub type Result<T> = std::result::Result<T, Error>;
