//! What `coretrace analyze`, `run` and `merge` exit with.

pub const CLEAN: i32 = 0;
pub const USAGE: i32 = 1;
pub const FINDINGS: i32 = 2;
pub const INCOMPLETE: i32 = 3;
