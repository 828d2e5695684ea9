//! The runtime of checked programs: the shadow, the heap and the reports.
//!
//! It is the process's `malloc`, so it can be entered before any constructor, from inside the C
//! library and on a thread that is exiting. Its own data lives in [`private_heap`].
// Unit tests run on the system's allocator, without the entry points that use most of the crate.
#![cfg_attr(test, allow(dead_code, unused_imports, unused_macros))]

#[macro_use]
mod cpu;
mod access;
mod autofree;
mod collector;
mod deep_bind;
#[cfg(not(test))]
mod entry;
mod extent;
mod faults;
mod features;
mod fiber;
mod globals;
mod heap;
mod leaks;
mod libc_calls;
mod lock;
mod mappings;
mod modules;
mod object;
mod os;
mod poison;
mod private_heap;
mod provenance;
mod real_stack;
mod report;
mod scan;
mod settings;
mod shadow;
mod shifts;
mod side_stack;
mod stack_choice;
mod stack_poison;
mod startup;
mod strided_range;
mod sync;
#[cfg(test)]
mod testing;
mod thread;
mod trace;
mod tracing;
mod virtual_calls;
