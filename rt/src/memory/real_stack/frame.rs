//! One frame on the real stack; `coretrace_abi::variable::frame` has its layout.

use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::variable::frame::{FIRST_VARIABLE, extent, stride};
use coretrace_abi::variable::{Variable, described, dynamic};

use crate::memory::header;
use crate::memory::object::{self, Object, Storage};
use crate::memory::shadow::{self, end_of_memory};
use crate::sys::memory::is_readable;

/// The words before the first variable. Later calls may have overwritten them with anything.
#[derive(Clone, Copy)]
#[repr(C)]
struct Control {
    /// The distance from the frame to its function's return address, in words.
    slot_distance: u32,
    /// The low half of that return address.
    returns_to: u32,
    description: usize,
    /// An address in the function.
    code: usize,
}

/// A copy of what a frame said of itself when it was read.
pub struct Frame {
    start: usize,
    control: Control,
    description: &'static str,
    /// The size in the first header, which is the only record of a dynamic variable's.
    first_size: usize,
}

impl Frame {
    /// # Safety
    /// The frame's first words are writable, and `return_slot` is readable.
    #[inline(always)]
    pub unsafe fn create(start: usize, description: usize, return_slot: usize, code: usize) {
        let slot_distance = (return_slot.wrapping_sub(start) / size_of::<usize>()) as u32;
        // SAFETY: the caller vouches for the return slot and for the frame's first words.
        unsafe {
            let returns_to = *(return_slot as *const usize) as u32;
            (start as *mut Control).write(Control { slot_distance, returns_to, description, code });
        }
        shadow::paint_granule(start, Mark::FrameStart);
    }

    /// Reads the frame at `start`, unless the memory no longer holds one.
    pub fn read(start: usize) -> Option<Frame> {
        if !is_readable(start) || !is_readable(start + FIRST_VARIABLE as usize - 1) {
            return None;
        }
        // SAFETY: these words were just found readable, and any bits suit them.
        let (control, first_size) = unsafe {
            let header = header::address_of(start + FIRST_VARIABLE as usize);
            ((start as *const Control).read_volatile(), (header as *const usize).read_volatile())
        };
        let description = object::description_at(control.description)?;
        let frame =
            Frame { start, control, description, first_size: first_size.min(end_of_memory()) };
        (frame.range().end <= frame.return_slot()).then_some(frame)
    }

    pub fn code(&self) -> usize {
        self.control.code
    }

    pub fn return_slot(&self) -> usize {
        self.start + self.control.slot_distance as usize * size_of::<usize>()
    }

    /// Whether the function's return address is still in its place, which a later call would have
    /// used.
    pub fn has_its_return_address(&self) -> bool {
        // SAFETY: the word is aligned, and its page is readable.
        is_readable(self.return_slot())
            && unsafe { (self.return_slot() as *const usize).read_volatile() } as u32
                == self.control.returns_to
    }

    pub fn range(&self) -> Range<usize> {
        let length = match described(self.description).last() {
            Some(Variable { offset: 0, .. }) | None => {
                (FIRST_VARIABLE + dynamic::REDZONE) as usize
                    + self.first_size.next_multiple_of(GRANULE)
            }
            Some(last) => extent(last.offset + stride(last.size)) as usize,
        };
        self.start..self.start + length
    }

    pub fn variables(&self) -> impl Iterator<Item = Object> {
        described(self.description).map(|variable| {
            let (offset, size) = match variable.offset {
                0 => (FIRST_VARIABLE as usize, self.first_size),
                offset => (offset as usize, variable.size as usize),
            };
            let range = self.start + offset..self.start + offset + size;
            Object { range, storage: Storage::Local { variable, has_returned: false } }
        })
    }
}
