//! What works on the heap as a whole: the scan, the leak check, collection and auto-free.
//!
//! It may not know the checks of single operations, or when the process starts and forks. It
//! imports only `diagnosis` and the layers below that.

pub mod autofree;
pub mod collector;
pub mod heap_hooks;
pub mod heap_profile;
pub mod leaks;
pub mod memory_limit;
pub mod periodic;
pub mod scan;
pub mod stack_choice;
