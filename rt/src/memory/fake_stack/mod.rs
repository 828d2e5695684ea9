//! Frames for the local variables that checked code moves off the real stack.
//!
//! A function takes a frame through [`enter`], and frees it with a plain store, from whichever
//! thread it is on by then. All of this may run in a signal handler, so nothing here allocates.

mod dynamic;
mod frame;
mod ring;
mod store;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::variable::described;

use crate::memory::object::{self, Object, Storage};
use crate::sys::cpu::with_thread;

pub use dynamic::{Link, enter_dynamic, leave_dynamic};
pub use frame::Frame;
pub use ring::Rings;
pub use store::{lock, map};

/// Whether every thread keeps its locals on the real stack from now on.
static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Frames that are in use stay valid.
pub fn close() {
    IS_CLOSED.store(true, Relaxed);
}

pub fn is_closed() -> bool {
    IS_CLOSED.load(Relaxed)
}

/// Returns the start of the frame, or `None` if the function must use the real stack.
#[inline(always)]
pub fn enter(description: usize, owner: &mut usize, class: usize) -> Option<NonZeroUsize> {
    if is_closed() {
        return None;
    }
    let Some(frame) = with_thread(|thread| thread.rings.take_next(class)) else {
        return enter_after_search(description, owner, class);
    };
    frame.occupy(owner, description);
    NonZeroUsize::new(frame.start())
}

/// Apart, and called last, so that `enter` saves no registers.
#[cold]
#[inline(never)]
extern "C" fn enter_after_search(
    description: usize,
    owner: &mut usize,
    class: usize,
) -> Option<NonZeroUsize> {
    if with_thread(|thread| thread.rings.is_closed()) {
        return None;
    }
    with_thread(|thread| thread.rings.move_to_free(class));
    enter(description, owner, class)
}

/// The variables of every thread's frames that are in use.
pub fn variables_in_use() -> impl Iterator<Item = Range<usize>> {
    store::all_frames().filter(|frame| !frame.is_free()).flat_map(Frame::variables_in_scope)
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
    object::likeliest_variable(objects, address)
}
