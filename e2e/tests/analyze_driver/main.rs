//! How `coretrace analyze` gets from a build's commands to findings.

mod cache;
mod failures;
mod project;
mod units;
