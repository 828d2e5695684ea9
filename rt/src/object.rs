//! The things that have bounds: heap blocks, variables and mappings.

use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::variable::Variable;

use crate::heap::{self, Block, State};
use crate::trace::TraceId;
use crate::{globals, mappings, shadow, side_stack};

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
        (heap::block_near(address).map(Object::from))
            .or_else(|| side_stack::variable_near(address))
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
