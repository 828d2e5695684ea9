//! SARIF 2.1.0. What [`write`] puts in a log, [`read`] gets back, so logs can be merged.

mod read;

pub use read::{diagnostics, read};
