//! Facts about the program. Nothing here adds or removes an instruction, or knows of a back end.
//!
//! An analysis that lets a check be removed opens with why that is sound.

mod aarch64;
pub mod access;
pub mod address;
pub mod available;
pub mod certainty;
pub mod copies;
pub mod counters;
pub mod escape;
pub mod frame_entry;
pub mod known_values;
pub mod libc_calls;
pub mod locals;
pub mod loops;
pub mod merge;
pub mod nofree;
pub mod origin;
pub mod overflows;
pub mod poisonable;
pub mod proven;
pub mod scope;
pub mod shifts;
pub mod site;
pub mod stack_safety;
pub mod uninit;
pub mod variables;
pub mod vector;
