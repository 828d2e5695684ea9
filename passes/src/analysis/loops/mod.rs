//! Finds the loops whose checks can be hoisted. `instrument::loops` says why that is sound.

pub mod body;
pub mod induction;
pub mod plan;
mod reloads;
pub mod trip_count;
