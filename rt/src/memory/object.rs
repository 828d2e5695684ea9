//! The things that have bounds: heap blocks, variables and mappings.

use std::ffi::CStr;
use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::variable::{DESCRIPTION_MAGIC, Variable};

use crate::base::backtrace::TraceId;
use crate::memory::heap::{self, Block, State};
use crate::memory::{fake_stack, globals, mappings, real_stack, shadow};
use crate::sys::memory::is_readable;

#[derive(Clone)]
pub struct Object {
    pub range: Range<usize>,
    pub storage: Storage,
}

#[derive(Clone)]
pub enum Storage {
    Heap(Block),
    Local {
        variable: Variable<&'static str>,
        has_returned: bool,
    },
    Global(Variable<&'static str>),
    Mapping(TraceId),
    /// An array inside a struct.
    Member,
}

impl From<Block> for Object {
    fn from(block: Block) -> Object {
        Object { range: block.range(), storage: Storage::Heap(block) }
    }
}

impl Object {
    /// The object that `address` is in, or else the one that a bad access there most likely meant.
    pub fn near(address: usize) -> Option<Object> {
        let outer = Object::near_outside_real_frames(address);
        real_stack::variable_near(address, outer.as_ref()).or(outer)
    }

    /// Like [`Object::near`], but a block or array that serves as a fiber's stack counts as a whole.
    pub fn near_outside_real_frames(address: usize) -> Option<Object> {
        (heap::block_near(address).map(Object::from))
            .or_else(|| fake_stack::variable_near(address))
            .or_else(|| globals::variable_near(address))
            .or_else(|| mappings::holding(address))
    }

    pub fn holding(address: usize) -> Option<Object> {
        Object::near(address).filter(|object| object.range.contains(&address))
    }

    pub fn is_live(&self) -> bool {
        match self.storage {
            Storage::Heap(block) => block.state == State::Live,
            Storage::Local { has_returned, .. } => !has_returned,
            Storage::Global(_) | Storage::Mapping(_) | Storage::Member => true,
        }
    }
}

/// Overflows are likelier than underflows, so the variable before gets the benefit of the doubt.
pub fn likeliest_variable(all: impl Iterator<Item = Object>, address: usize) -> Option<Object> {
    all.min_by_key(|it| distance(&it.range, address) * if address < it.range.start { 2 } else { 1 })
}

/// The description of a frame's variables. The library that held it may be gone, or a stray write may
/// have changed the pointer.
pub fn description_at(text: usize) -> Option<&'static str> {
    let length = DESCRIPTION_MAGIC.len();
    // SAFETY: the magic's bytes are readable, and only a whole description starts with them.
    unsafe {
        let is_description = is_readable(text)
            && is_readable(text + length - 1)
            && std::slice::from_raw_parts(text as *const u8, length)
                == DESCRIPTION_MAGIC.as_bytes();
        is_description.then(|| CStr::from_ptr(text as _).to_str().ok())?
    }
}

/// How far `address` is from the nearest edge of `range`; zero only inside it.
pub fn distance(range: &Range<usize>, address: usize) -> usize {
    range.start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(range.end))
}

/// Whether `range` holds all `size` bytes at `address`.
pub fn encloses(range: &Range<usize>, address: usize, size: usize) -> bool {
    (range.start..=range.end).contains(&address) && size <= range.end - address
}

#[inline(always)]
pub fn header_of(start: usize) -> usize {
    start - GRANULE
}

/// `start` is that of an object that the runtime laid out, with room for a header before it.
#[inline(always)]
pub fn write_header(start: usize, size: usize, mark: Mark) {
    // SAFETY: as documented; the program has no business there.
    unsafe { (header_of(start) as *mut usize).write(size) };
    shadow::paint_granule(header_of(start), mark);
}

/// The size in the header before `start`, if there is one. A stray write may have changed it.
#[inline(always)]
pub fn size_hint(start: usize) -> Option<usize> {
    let is_start = start.is_multiple_of(GRANULE)
        && (GRANULE..shadow::END_OF_MEMORY).contains(&start)
        && shadow::mark(header_of(start)).is_some_and(Mark::is_header);
    // SAFETY: only mapped memory carries that mark.
    is_start.then(|| unsafe { (header_of(start) as *const usize).read_volatile() })
}
