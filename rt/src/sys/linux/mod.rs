//! Every call to the operating system and the loader. A port replaces this folder.
//!
//! Calls on the allocation path go straight to the kernel, and leave `errno` alone. No call reaches
//! a function of the program's that has the same name; `imports` sees to that.

pub mod background;
mod find_object;
#[cfg(not(test))]
pub mod imports;
pub mod interrupt;
pub mod link_map;
pub mod loader;
pub mod memory;
pub mod output;
pub mod probe;
pub mod process;
pub mod procfs;
pub mod ptrace;
pub mod seccomp;
pub mod signal;
pub mod thread;
pub mod unwind_tables;
