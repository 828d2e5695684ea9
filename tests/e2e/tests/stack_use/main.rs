//! `ctrace_stack_analyzer`, on the sources in `fixtures/projects/stack-use`.

mod extent;
mod figures;
mod findings;
mod listing;
mod project;
mod targets;
