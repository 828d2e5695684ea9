//! An error as data. It says nothing of how it is shown.

use coretrace_abi::kind::Kind;
use coretrace_abi::symbols::Direction;

use crate::memory::heap::{Block, Family};
use crate::memory::object::Object;
use crate::sys::fault::Touch;

#[derive(Clone)]
pub struct Finding {
    pub kind: Kind,
    pub action: Action,
    pub address: usize,
    pub object: Option<Object>,
    /// The function of the C library that made the access for its caller.
    pub library_function: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum Action {
    Access {
        direction: Direction,
        size: usize,
        /// The bytes are valid, but not those of the object that the pointer came from.
        lands_in_another: bool,
        doubt: Option<Doubt>,
    },
    Copy {
        source: usize,
        size: usize,
    },
    Release(Release),
    /// An instruction raised a fatal signal. With no `touch`, the address is not known.
    Fault {
        signal: i32,
        touch: Option<Touch>,
    },
}

/// Why an access may be innocent after all. It then gets a warning, which never ends or fails a run.
#[derive(Clone, Copy)]
pub enum Doubt {
    /// Its index may be a stored distance to the other object, or its base a shifted pointer.
    MayBeMeant,
    /// It hit the frame of a fiber that may have been abandoned, and its stack put to another use.
    FrameMayBeDead,
}

impl Finding {
    pub fn is_write(&self) -> bool {
        matches!(
            self.action,
            Action::Access { direction: Direction::Write, .. }
                | Action::Fault { touch: Some(Touch::Write), .. }
        )
    }

    pub fn doubt(&self) -> Option<Doubt> {
        match self.action {
            Action::Access { doubt, .. } => doubt,
            Action::Copy { .. } | Action::Release(_) | Action::Fault { .. } => None,
        }
    }
}

/// A call that releases a block, and what it claims about the block.
#[derive(Clone, Copy)]
pub struct Release {
    pub function: &'static str,
    pub family: Family,
    pub size: Option<usize>,
    pub alignment: Option<usize>,
}

impl Release {
    pub const fn by(family: Family, function: &'static str) -> Release {
        Release { function, family, size: None, alignment: None }
    }

    pub fn matching(block: &Block, function: &'static str) -> Release {
        Release {
            alignment: block.request.alignment,
            ..Release::by(block.request.family, function)
        }
    }

    #[inline(always)]
    pub fn mismatch(&self, block: &Block) -> Option<Kind> {
        let request = &block.request;
        if self.family != request.family {
            Some(Kind::AllocDeallocMismatch)
        } else if self.family != Family::Malloc
            && (self.size.is_some_and(|size| size != request.size)
                || self.alignment != request.alignment)
        {
            Some(Kind::NewDeleteTypeMismatch)
        } else {
            None
        }
    }
}
