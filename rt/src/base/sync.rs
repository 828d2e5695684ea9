//! What threads share data through. In unit tests, the race check can watch each use.

#[cfg(test)]
pub use crate::testing::watched::{
    AtomicBool, AtomicU32, AtomicU64, AtomicUsize, UnsafeCell, wait_while, wake_one,
};
#[cfg(not(test))]
pub use {
    crate::sys::thread::{wait_while, wake_one},
    std::cell::UnsafeCell,
    std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize},
};
