//! Every call to the operating system and the loader. A port replaces this folder.
//!
//! Calls on the allocation path go straight to the kernel. They leave `errno` alone, and a program
//! that defines its own `mmap` does not see them.

pub mod background;
pub mod interrupt;
mod link_map;
pub mod loader;
pub mod memory;
pub mod output;
pub mod probe;
pub mod process;
pub mod procfs;
pub mod ptrace;
pub mod signal;
pub mod thread;
pub mod unwind_tables;
