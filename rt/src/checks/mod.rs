pub mod access;
pub mod extent;
pub mod faults;
pub mod libc_calls;
pub mod provenance;
pub mod strided_range;
pub mod virtual_calls;
