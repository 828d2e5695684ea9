//! Finds the object at an address, among all the kinds of storage.

use crate::memory::object::Object;
use crate::memory::{fake_stack, globals, heap, mappings, real_stack, thread_locals};

/// The object that `address` is in, or else the one that a bad access there most likely meant.
pub fn object_near(address: usize) -> Option<Object> {
    let outer = object_near_outside_real_frames(address);
    real_stack::variable_near(address, outer.as_ref()).or(outer)
}

/// Like [`object_near`], but a block or array that serves as a fiber's stack counts as a whole.
pub fn object_near_outside_real_frames(address: usize) -> Option<Object> {
    // A thread's copies lie in its stack or in a heap block, so they come first.
    thread_locals::variable_near(address)
        .or_else(|| heap::block_near(address).map(Object::from))
        .or_else(|| fake_stack::variable_near(address))
        .or_else(|| globals::variable_near(address))
        .or_else(|| mappings::holding(address))
}

pub fn object_holding(address: usize) -> Option<Object> {
    object_near(address).filter(|object| object.range.contains(&address))
}
