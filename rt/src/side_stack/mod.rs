//! Frames for the local variables that checked code moves off the real stack.
//!
//! A function takes a frame through [`enter`], and frees it with a plain store, from whichever
//! thread it is on by then. All of this may run in a signal handler, so nothing here allocates.

mod dynamic;
mod frame;
mod ring;
mod store;

use coretrace_abi::variable::described;

pub use dynamic::{Link, enter_dynamic, leave_dynamic};
pub use frame::Frame;
pub use ring::Rings;
pub use store::{lock, map};

use crate::cpu::with_thread;
use crate::object::{self, Object, Storage};

/// Returns the start of the frame.
#[inline(always)]
pub fn enter(description: usize, owner: &mut usize, class: usize) -> usize {
    let Some(frame) = with_thread(|thread| thread.rings.take_next(class)) else {
        return enter_after_search(description, owner, class);
    };
    frame.occupy(owner, description);
    frame.start()
}

/// Apart, and called last, so that `enter` saves no registers.
#[cold]
#[inline(never)]
extern "C" fn enter_after_search(description: usize, owner: &mut usize, class: usize) -> usize {
    with_thread(|thread| thread.rings.move_to_free(class));
    enter(description, owner, class)
}

pub fn variable_near(address: usize) -> Option<Object> {
    let frame = Frame::containing(address)?;
    let objects = described(frame.description()?).map(|variable| {
        let range = match variable.offset as usize {
            0 => dynamic::variable_in(frame),
            offset => frame.start() + offset..frame.start() + offset + variable.size as usize,
        };
        Object { range, storage: Storage::Local { variable, has_returned: frame.is_free() } }
    });
    // Overflows are likelier than underflows, so the variable before gets the benefit of the doubt.
    objects.min_by_key(|o| {
        object::distance(&o.range, address) * if address < o.range.start { 2 } else { 1 }
    })
}
