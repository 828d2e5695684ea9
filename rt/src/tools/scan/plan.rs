//! What the caller of a scan chooses.

use std::ops::Range;
use std::time::Duration;

use crate::base::backtrace::Suspended;

#[derive(Clone)]
pub struct Plan {
    pub roots: Roots,
    /// Where the scanning thread's live state starts.
    pub caller: Suspended,
    /// Memory that is no root.
    pub left_out: Vec<Range<usize>>,
    pub regions: Regions,
    pub follows_interior_pointers: bool,
    /// How long the threads may take to stop.
    pub stop_timeout: Duration,
    /// Whether to use slow means where the signal or `/proc` fails, as no later scan may come.
    pub is_last_chance: bool,
    /// How long the quick search may take, once the threads have stopped.
    pub budget: Option<Duration>,
    pub resumption: Resumption,
}

/// Which of the optional roots count.
#[derive(Clone, Copy)]
pub struct Roots {
    pub stacks: bool,
    pub registers: bool,
    /// What joined threads returned. A new thread's argument can be in the same place for a moment.
    pub joined_threads: bool,
    pub thread_locals: bool,
    /// Memory that the program has poisoned.
    pub poison: bool,
    /// Pointers that are not aligned.
    pub unaligned: bool,
}

/// What the program has said about its own memory.
#[derive(Clone, Default)]
pub struct Regions {
    /// These are roots, wherever they lie.
    pub added: Vec<Range<usize>>,
    /// These are no roots, unless they hold a stack or thread-locals.
    pub withdrawn: Vec<Range<usize>>,
    /// The scanning thread's static thread-locals. A scan needs them only if they may be no roots.
    pub thread_locals: Vec<Range<usize>>,
}

/// When the stopped threads may go on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resumption {
    AtOnce,
    /// The process is about to end, so a thread whose wait we cut short need never find out.
    BeforeExit,
}

/// Nearly all pointers are found quickly. A thorough search is made only before a block is called lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Search {
    Quick,
    /// This search also finds pointers that are unaligned, in memory that cannot be read, in a
    /// mapping that replaced a part of the shadow, or in an `epoll` set.
    Thorough,
}
