//! What every higher layer needs: locks, the private heap, settings, the log, and backtraces.
//!
//! It may not know the program's memory: the shadow, heap blocks or variables. It imports only `sys`.

pub mod backtrace;
pub mod callee;
pub mod depot;
pub mod failure_note;
pub mod features;
pub mod lock;
pub mod log;
pub mod mode;
pub mod modules;
pub mod private_heap;
pub mod recording;
pub mod settings;
pub mod sync;
