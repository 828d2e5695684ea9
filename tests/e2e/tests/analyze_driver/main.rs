//! How `coretrace analyze` gets from a build's commands to findings.

mod cache;
mod default_cache;
mod diff;
mod failures;
mod fixes;
mod headers;
mod linking;
mod modules;
mod project;
mod units;
