//! Objects that the program reaches from a pointer outside them, such as `malloc(size) - low`.
//!
//! The fact is kept in the mark of the object's header, and so ends with the object. Nothing here
//! takes a lock or calls the C library.

use coretrace_abi::shadow::Mark;

use crate::memory::{header, shadow};
use crate::sys::cpu::untagged;

/// How far into an object a pointer may be, for the object's start to be searched for.
const LONGEST_SEARCH: usize = 16 << 20;

/// The program has derived `shifted` from `pointer`, and keeps it.
pub fn note(pointer: usize, shifted: usize) {
    if let Some(header) = header_of_object_left(untagged(pointer), untagged(shifted)) {
        shadow::replace_mark(header, |mark| match mark {
            Mark::Header => Some(Mark::ShiftedHeader),
            Mark::IntactHeader => Some(Mark::IntactShiftedHeader),
            _ => None,
        });
    }
}

fn header_of_object_left(pointer: usize, shifted: usize) -> Option<usize> {
    if shifted >= pointer {
        return (shifted - pointer > header::size_hint(pointer)?)
            .then(|| header::address_of(pointer));
    }
    if header::size_hint(shifted).is_some_and(|size| pointer - shifted <= size) {
        return None;
    }
    let passed = shifted.max(pointer.saturating_sub(LONGEST_SEARCH))..pointer;
    shadow::marks_backwards(passed)
        .find(|&(_, mark)| !mark.is_poison() && mark != Mark::ArrayCookie)
        .filter(|(_, mark)| mark.is_header())
        .map(|(header, _)| header)
}

/// Whether the object that starts here has such a pointer.
pub fn has_outside_pointer(start: usize) -> bool {
    let mark = shadow::mark(header::address_of(start));
    matches!(mark, Some(Mark::ShiftedHeader | Mark::IntactShiftedHeader))
}
