//! The transforms. Each rewrites the module for one feature, in the order that `pipeline` gives.

pub mod allocation_calls;
pub mod autofree;
pub mod call_trace;
pub mod checks;
pub mod constructor;
pub mod direct_calls;
pub mod globals;
pub mod libc_calls;
mod libc_fast_paths;
pub mod lines;
pub mod locals;
pub mod loops;
pub mod member_records;
pub mod members;
pub mod overflows;
pub mod own_functions;
mod resolvers;
pub mod selection;
mod spans;
pub mod speculation;
pub mod stats;
pub mod unaligned_calls;
pub mod uninit;
pub mod virtual_calls;
