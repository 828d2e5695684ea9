//! The program's memory: the shadow, the allocator, frames for locals, globals and mappings.
//!
//! It keeps records and answers questions about them. It may not know what counts as an error, how
//! one is reported, or that anything traces or scans it. It imports only `base` and `sys`.

pub mod allocation_context;
pub mod container;
pub mod definitions;
pub mod fake_stack;
pub mod fiber;
mod frame_shadow;
pub mod globals;
pub mod header;
pub mod heap;
pub mod initialization;
pub mod lookup;
pub mod mappings;
pub mod object;
pub mod poison;
pub mod ranges;
pub mod real_stack;
pub mod recent_objects;
pub mod root_regions;
pub mod shadow;
pub mod shifts;
pub mod stack_poison;
pub mod thread_locals;
pub mod thread_stacks;
pub mod unwritten;
pub mod watchers;
