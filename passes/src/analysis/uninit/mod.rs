//! Finds the uses of values that may be unwritten, and the loads that those values come from.
//!
//! This runs after the optimizer, which may have computed with a value that the program would have
//! skipped. But it may not make poison reach a use, and any load might give poison. So a path that would
//! carry poison from a load to a use was in the source too, and only such paths are followed.

mod hoisting;
pub mod honest;
pub mod locals;
pub mod paths;
pub mod plan;
pub mod scalars;
pub mod source;
pub mod uses;
