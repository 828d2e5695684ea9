//! The things that have bounds: heap blocks, variables and mappings.

use std::ffi::CStr;
use std::ops::Range;

use coretrace_abi::variable::{DESCRIPTION_MAGIC, Variable};

use crate::base::depot::BacktraceId;
use crate::memory::heap::{Block, State};
use crate::memory::ranges::distance;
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
    Mapping(BacktraceId),
    /// An array inside a struct, with the words that name it.
    Member(&'static str),
}

impl From<Block> for Object {
    fn from(block: Block) -> Object {
        Object { range: block.range(), storage: Storage::Heap(block) }
    }
}

impl Object {
    pub fn is_live(&self) -> bool {
        match self.storage {
            Storage::Heap(block) => block.state == State::Live,
            Storage::Local { has_returned, .. } => !has_returned,
            Storage::Global(_) | Storage::Mapping(_) | Storage::Member(_) => true,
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
