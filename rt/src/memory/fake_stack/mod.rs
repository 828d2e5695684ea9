//! Frames for the local variables that checked code moves off the real stack.
//!
//! A function takes a frame by itself or through [`enter`], and frees it with a plain store, from
//! whichever thread it is on by then. All of this may run in a signal handler, so nothing
//! here allocates.

mod dynamic;
mod frame;
mod region;
mod ring;
mod store;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::hook;
use coretrace_abi::variable::described;
use coretrace_abi::variable::frame::cursors::{CLOSED, NOT_READY};

use crate::memory::object::{self, Object, Storage};
use ring::RINGS;

pub use dynamic::{Link, enter_dynamic, enter_dynamic_fast, leave_dynamic};
pub use frame::Frame;

pub use store::lock;

#[unsafe(export_name = hook!(frame_cursors))]
static CURSORS: AtomicUsize = AtomicUsize::new(NOT_READY);

pub fn map() -> std::io::Result<()> {
    store::map()?;
    // Closing is for good.
    let _ = CURSORS.compare_exchange(NOT_READY, RINGS.distance_to_cursors(), Relaxed, Relaxed);
    Ok(())
}

/// Keeps all later locals on the real stack. Frames that are in use stay valid.
pub fn close() {
    CURSORS.store(CLOSED, Relaxed);
}

#[inline(always)]
pub fn is_closed() -> bool {
    CURSORS.load(Relaxed) == CLOSED
}

/// Takes the next frame of this class if it is free, and returns its start. It makes no call.
#[inline(always)]
pub fn enter_fast(description: usize, owner: &mut usize, class: usize) -> Option<NonZeroUsize> {
    let frame = RINGS.take_next(class)?;
    let start = NonZeroUsize::new(frame.start())?;
    frame.occupy(owner, description);
    Some(start)
}

/// Returns the start of a frame, or `None` if the function must use the real stack. Call [`map`] first.
#[inline]
pub fn enter(description: usize, owner: &mut usize, class: usize) -> Option<NonZeroUsize> {
    while !is_closed() {
        if let Some(frame) = enter_fast(description, owner, class) {
            return Some(frame);
        }
        if RINGS.is_closed() {
            break;
        }
        RINGS.move_to_free(class);
    }
    None
}

/// Keeps the calling thread's later locals on the real stack.
pub fn close_for_thread() {
    RINGS.close();
}

/// Keeps the calling thread's locals on the real stack until a matching [`unsuppress`].
pub fn suppress() {
    RINGS.suppress();
}

pub fn unsuppress() {
    RINGS.unsuppress();
}

/// Frees the frames that were skipped, by `pthread_exit` for one. Call it when the thread has left its
/// routine. `own_stack` may run checked code.
pub fn release_skipped(own_stack: impl FnOnce() -> Range<usize>) {
    RINGS.release_skipped(own_stack);
}

/// Hands the calling thread's frames to other threads. Call it when the thread exits.
pub fn retire_thread() {
    RINGS.retire();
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
