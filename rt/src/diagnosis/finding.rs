//! An error as data. It says nothing of how it is shown.

use coretrace_abi::kind::Kind;
use coretrace_abi::symbols::Direction;
use coretrace_abi::uninit::Purpose;
use coretrace_abi::variable::Variable;

use crate::memory::heap::{Block, Family};
use crate::memory::object::{Object, Storage};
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
    /// A value that nothing wrote is used. With an address of zero, it is not known where that came from.
    Use(Purpose),
    Release(Release),
    /// A call that the runtime turned down. The finding's `library_function` names it.
    Call(Refusal),
    /// An image defines the finding's object, which another has already defined at `other`.
    Definition {
        other: usize,
        variable: Variable<&'static str>,
    },
    /// An instruction raised a fatal signal. With no `touch`, the address is not known.
    Fault {
        signal: i32,
        touch: Option<Touch>,
    },
}

/// Why a call was turned down.
#[derive(Clone, Copy)]
pub enum Refusal {
    TooBig {
        size: usize,
        limit: usize,
    },
    /// The product of the two does not fit a `size_t`.
    SizeOverflow {
        count: usize,
        size: usize,
    },
    Alignment {
        alignment: usize,
        size: usize,
    },
    OutOfMemory {
        size: usize,
    },
    PastSoftLimit {
        size: usize,
    },
    /// The size was asked of a pointer that is not the start of a live block.
    NotABlock,
    /// A container's elements were said to lie outside its storage, or to end before they start.
    BoundsOutOfOrder,
}

impl Refusal {
    /// The finding for a call of `function` that is about no address.
    pub fn of_call(self, function: &'static str) -> Finding {
        let kind = match self {
            Refusal::TooBig { .. } => Kind::AllocationSizeTooBig,
            Refusal::SizeOverflow { .. } => Kind::AllocationSizeOverflow,
            Refusal::Alignment { .. } => Kind::InvalidAllocationAlignment,
            Refusal::OutOfMemory { .. } | Refusal::PastSoftLimit { .. } => Kind::OutOfMemory,
            Refusal::NotABlock => Kind::InvalidSizeQuery,
            Refusal::BoundsOutOfOrder => Kind::InvalidContainerAnnotation,
        };
        let (action, library_function) = (Action::Call(self), Some(function));
        Finding { kind, action, address: 0, object: None, library_function }
    }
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

    /// The global that the finding is about.
    pub fn global(&self) -> Option<Variable<&'static str>> {
        match self.object.as_ref()?.storage {
            Storage::Global(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        match self.action {
            Action::Access { doubt, .. } => doubt,
            Action::Copy { .. }
            | Action::Use(_)
            | Action::Definition { .. }
            | Action::Release(_)
            | Action::Call(_)
            | Action::Fault { .. } => None,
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
