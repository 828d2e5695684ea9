//! What happens to all lower layers at once: start-up, `fork`, and the start and exit of a thread.
//!
//! It may not know the exported symbols, and no lower layer may call it. A hook that can run before the
//! constructors calls [`startup::ensure_memory`] itself.

mod fork;
pub mod startup;
pub mod threads;
