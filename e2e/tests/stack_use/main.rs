//! `ctrace_stack_analyzer`, on the sources in `e2e/projects/stack-use`.

mod figures;
mod findings;
mod listing;
mod project;
