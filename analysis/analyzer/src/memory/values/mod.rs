//! Values that must not be used: null pointers, and locals that were never set.

pub mod halting;
mod library;
pub mod nulls;
mod search;
mod syntax;
pub mod writes;
