//! Variable-length arrays and `alloca`: a frame for each, chained through the real stack.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::GRANULE;
use coretrace_abi::variable::frame::{self, FIRST_VARIABLE};

use super::Frame;
use crate::memory::frame_shadow::{self, LONGEST_SHORT};
use crate::memory::header;

/// The start of the real `alloca`.
#[repr(C)]
pub struct Link {
    frame: usize,
    older: usize,
}

impl Link {
    /// What checked code has left in a new link.
    pub fn description(&self) -> usize {
        self.frame
    }
}

/// Returns the variable's address, or `None` if it is to stay on the real stack.
pub fn enter_dynamic(
    link: &mut Link,
    newest: &mut usize,
    size: usize,
    alignment: usize,
) -> Option<usize> {
    let offset = alignment.max(FIRST_VARIABLE as usize);
    let class = class_for(offset, size)?;
    let frame = Frame::at(super::enter(link.description(), &mut link.frame, class)?.get(), class);
    Some(place(frame, link, newest, offset, size))
}

/// Like [`enter_dynamic`], but gives up wherever that would make a call.
#[inline(always)]
pub fn enter_dynamic_fast(
    link: &mut Link,
    newest: &mut usize,
    size: usize,
    alignment: usize,
) -> Option<usize> {
    const OFFSET: usize = FIRST_VARIABLE as usize;
    /// The class for each count of granules.
    static CLASSES: [u8; LONGEST_SHORT / GRANULE + 1] = {
        let (mut classes, mut granules) = ([0; LONGEST_SHORT / GRANULE + 1], 0);
        while granules < classes.len() {
            classes[granules] = class_for(OFFSET, granules * GRANULE).unwrap() as u8;
            granules += 1;
        }
        classes
    };
    if size > LONGEST_SHORT || alignment > OFFSET {
        return None;
    }
    let class = CLASSES[size.div_ceil(GRANULE)].into();
    let frame = super::enter_fast(link.description(), &mut link.frame, class)?;
    Some(place(Frame::at(frame.get(), class), link, newest, OFFSET, size))
}

const fn class_for(offset: usize, size: usize) -> Option<usize> {
    frame::class(frame::stride(size as u64).saturating_add(offset as u64))
}

#[inline(always)]
fn place(frame: Frame, link: &mut Link, newest: &mut usize, offset: usize, size: usize) -> usize {
    link.older = std::mem::replace(newest, std::ptr::from_mut(link) as usize);
    frame.control().offset.store(offset, Relaxed);
    let start = frame.start() + offset;
    frame_shadow::paint_variable(start, size, 0);
    start
}

/// Releases the variables whose links lie below `limit`.
#[inline(always)]
pub fn leave_dynamic(newest: &mut usize, limit: usize) {
    while (1..limit).contains(newest) {
        // SAFETY: a link is on this stack, even if a `longjmp` has since left it below the pointer.
        let Link { frame, older } = unsafe { (*newest as *const Link).read_volatile() };
        // Such a link may be overwritten; the frames behind it are collected as abandoned.
        let frame = Frame::containing(frame).filter(|frame| frame.owner() == *newest);
        *newest = match frame {
            Some(frame) => {
                frame.release();
                older
            }
            None => 0,
        };
    }
}

pub fn variable_in(frame: Frame) -> Range<usize> {
    let whole = frame.range();
    let offset = frame.control().offset.load(Relaxed).clamp(FIRST_VARIABLE as usize, whole.len());
    let start = whole.start + (offset & !7);
    // SAFETY: the header lies inside the frame.
    let size = unsafe { (header::address_of(start) as *const usize).read_volatile() };
    start..start + size.min(whole.end - start)
}
