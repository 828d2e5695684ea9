//! What a project does with its locks.
//!
//! Each unit reduces its functions to graphs of lock events and calls ([`extract`]). Once all are
//! in, [`link`] follows those graphs from callees to callers, across files.

mod event;
mod extract;
mod link;
mod model;
mod path;
mod resolve;
mod simulate;
pub mod vocabulary;

pub use event::{Body, Role};
pub use extract::extract;
pub use link::link;
pub use model::{Ending, Leak, Model, Order, Spot};
pub use path::Path;
