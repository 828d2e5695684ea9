//! What a project does with its locks.
//!
//! Each unit reduces its functions to graphs of lock events and calls ([`extract`]). Once all are
//! in, [`link`] follows those graphs from callees to callers, across files.

mod concurrency;
mod event;
mod extract;
mod link;
mod model;
mod operations;
mod path;
mod relocks;
mod resolve;
mod simulate;
mod slice;
mod summaries;
mod summary;
mod targets;
pub mod vocabulary;

pub use event::{Body, Role};
pub use extract::extract;
pub use link::link;
pub use model::{Doubt, Ending, Leak, Model, Order, Repeat, RepeatKind, Spot, Through};
pub use path::Path;
