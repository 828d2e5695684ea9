//! How `coretrace analyze` gets from a build's commands to findings.

mod cache;
mod failures;
mod headers;
mod linking;
mod project;
mod units;
