//! Variable-length arrays and `alloca`: a frame for each, chained through the real stack.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::Mark;
use coretrace_abi::variable::frame::{self, FIRST_VARIABLE};

use super::Frame;
use crate::{object, shadow};

/// The start of the real `alloca`, which is larger than this by the variable's size.
#[repr(C)]
pub struct Link {
    frame: usize,
    older: *mut Link,
}

/// Returns the variable's address.
pub fn enter_dynamic(
    description: usize,
    link: &mut Link,
    newest: &mut *mut Link,
    size: usize,
    alignment: usize,
) -> usize {
    let offset = alignment.max(FIRST_VARIABLE as usize);
    let Some(class) = frame::class(frame::stride(size as u64).saturating_add(offset as u64)) else {
        // Too large for any frame, so the room on the real stack serves, unchecked.
        return std::ptr::from_mut(link) as usize;
    };
    let frame = Frame::at(super::enter(description, &mut link.frame, class), class);
    link.older = std::mem::replace(newest, link);
    frame.control().offset.store(offset, Relaxed);
    let start = frame.start() + offset;
    object::write_header(start, size, Mark::Header);
    shadow::paint_object(start..start + size);
    start
}

/// Releases the variables whose links lie below `limit`.
pub fn leave_dynamic(newest: &mut *mut Link, limit: usize) {
    while !newest.is_null() && (*newest as usize) < limit {
        // SAFETY: a link is on this stack, even if a `longjmp` has since left it below the pointer.
        let Link { frame, older } = unsafe { newest.read_volatile() };
        // Such a link may be overwritten; the frames behind it are collected as abandoned.
        let frame = Frame::containing(frame).filter(|frame| frame.owner() == *newest as usize);
        frame.inspect(|frame| frame.release(usize::MAX));
        *newest = if frame.is_some() { older } else { std::ptr::null_mut() };
    }
}

pub fn variable_in(frame: Frame) -> Range<usize> {
    let whole = frame.range();
    let offset = frame.control().offset.load(Relaxed).clamp(FIRST_VARIABLE as usize, whole.len());
    let start = whole.start + (offset & !7);
    // SAFETY: the header lies inside the frame.
    let size = unsafe { (object::header_of(start) as *const usize).read_volatile() };
    start..start + size.min(whole.end - start)
}
