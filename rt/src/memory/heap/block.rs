//! What is known about one heap block.

use std::ops::Range;

use crate::base::callee::Callee;
use crate::base::depot::BacktraceId;
use crate::sys::memory::page_size;

/// The functions that made a block, and that must release it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Family {
    Malloc,
    New,
    NewArray,
}

impl Family {
    pub fn name(self) -> &'static str {
        ["malloc", "new", "new[]"][self as usize]
    }

    /// The function that an allocation with this backtrace called.
    pub fn allocator(self, backtrace: BacktraceId) -> &'static str {
        backtrace.callee().map_or(self.usual_allocator(), Callee::name)
    }

    pub fn usual_allocator(self) -> &'static str {
        ["malloc", "operator new(unsigned long)", "operator new[](unsigned long)"][self as usize]
    }

    /// The family's usual function for a release.
    pub fn releaser(self) -> &'static str {
        ["free", "operator delete(void*)", "operator delete[](void*)"][self as usize]
    }
}

/// What a scan may do about a block that it finds unreachable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum LeakPolicy {
    ReportOrRelease,
    /// Compile-time auto-free is going to release it.
    OnlyReport = 0b01,
    /// The program has said that it is no leak.
    Ignore = 0b10,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub size: usize,
    /// A power of two, if the call named one.
    pub alignment: Option<usize>,
    pub family: Family,
    /// Whether the user wrote the call, rather than a library or a system header.
    pub by_user: bool,
    pub leak_policy: LeakPolicy,
    pub backtrace: BacktraceId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Live,
    Released(BacktraceId),
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: usize,
    pub request: Request,
    pub state: State,
}

impl Block {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.request.size
    }

    /// Whether it has a page to itself, which the program may have protected.
    #[inline(always)]
    pub fn may_own_a_page(&self) -> bool {
        self.request.size >= page_size() || self.start.is_multiple_of(page_size())
    }

    pub fn is_live_at(&self, address: usize) -> bool {
        self.start == address && self.state == State::Live
    }
}
