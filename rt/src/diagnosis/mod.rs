pub mod report;
pub mod tracing;
