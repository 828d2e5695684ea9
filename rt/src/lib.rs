//! The runtime of checked programs: the shadow, the heap and the reports.
//!
//! It is the process's `malloc`, so it can be entered before any constructor, from inside the C
//! library and on a thread that is exiting. Its own data lives in [`base::private_heap`].
//!
//! The modules are layers, from `sys` at the bottom through `base`, `memory`, `diagnosis`, `tools`,
//! `checks` and `lifecycle` to `entry` at the top. Each imports only those below it.
// Unit tests run on the system's allocator, without the entry points that use most of the crate.
#![cfg_attr(test, allow(dead_code, unused_imports, unused_macros))]

#[macro_use]
mod sys;

mod base;
mod checks;
mod diagnosis;
#[cfg(not(test))]
mod entry;
mod lifecycle;
mod memory;
#[cfg(test)]
mod testing;
mod tools;
