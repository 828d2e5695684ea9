//! The slow paths, which decide whether one access, library call or virtual call is an error.
//!
//! It may not know the exported symbols, or when the process starts and forks. It imports only `tools`
//! and the layers below that.

pub mod access;
pub mod allocation;
pub mod bounds;
pub mod containers;
pub mod extent;
pub mod faults;
pub mod globals;
pub mod libc_calls;
pub mod provenance;
pub mod stale_marks;
pub mod strided_range;
pub mod uninit;
pub mod virtual_calls;
