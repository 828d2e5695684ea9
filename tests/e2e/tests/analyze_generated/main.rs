//! The static rules and the stack analyzer, on sources that nobody wrote for them.

mod batch;
mod csmith;
mod extremes;
mod mutants;
