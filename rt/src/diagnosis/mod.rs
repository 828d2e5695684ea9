//! Tells people and `coretrace` what happened: symbols, reports, the journal and traces.
//!
//! It may not know how a finding comes about, so it never judges an access or scans the heap. It imports
//! only `memory` and the layers below that.

pub mod finding;
pub mod journal;
pub mod report;
pub mod suppressions;
pub mod symbols;
pub mod tracing;
