//! Finds the unwind tables that the loader mapped. Once constructors have begun, this is safe in
//! `malloc` and in signal handlers.

use std::slice;

use super::find_object::find_object;
use super::memory::Probed;
use super::native;
use crate::sys::cpu::Registers;

/// One function's entry in `.eh_frame`.
pub struct Description {
    /// The section up to the entry's end. The common entry that it refers to comes earlier.
    pub section: &'static [u8],
    pub offset: usize,
}

/// The start of `.eh_frame_hdr`. Its rows follow, sorted.
#[repr(C)]
struct Index {
    format: [u8; 4],
    /// The offset of `.eh_frame` from this field.
    section: i32,
    rows: u32,
}

/// Both are offsets from the index.
#[repr(C)]
struct Row {
    function: i32,
    description: i32,
}

/// Version 1, with the encodings that give the layouts above. Every linker writes these.
const USUAL_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

/// The entry of the last function that starts at or before `address`. It is valid while that code
/// stays loaded.
pub fn nearest_description(address: usize) -> Option<Description> {
    let start = find_object(address)?.unwind_index?;
    let at = |offset: i32| start.wrapping_add_signed(offset as isize);
    // SAFETY: the index and the section are mapped with the code, and state their own lengths. We
    // trust them as far as a C++ `throw` does.
    unsafe {
        if *(start as *const [u8; 4]) != USUAL_FORMAT || !start.is_multiple_of(align_of::<Index>())
        {
            return None;
        }
        let index = start as *const Index;
        let rows = slice::from_raw_parts(index.add(1).cast::<Row>(), (*index).rows as usize);
        let row = rows[..rows.partition_point(|row| at(row.function) <= address)].last()?;
        let section = at((*index).section) + std::mem::offset_of!(Index, section);
        let offset = at(row.description).checked_sub(section)?;
        let length = (at(row.description) as *const u32).read_unaligned();
        let end = offset + size_of::<u32>() + length as usize;
        // The largest length announces the 64-bit format, which no compiler uses here.
        (length != u32::MAX)
            .then(|| Description { section: slice::from_raw_parts(section as _, end), offset })
    }
}

/// The registers of the interrupted code, if `frame` returns from a signal and no table says so.
pub fn interrupted_registers(frame: &Registers) -> Option<Registers> {
    native::interrupted_registers::<Probed>(frame)
}
