//! The allocation functions that a backtrace can be noted as a call of.

/// `malloc` and the operators are not here, since a block's family names them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    Calloc,
    Realloc,
    Reallocarray,
    AlignedAlloc,
    PosixMemalign,
    Memalign,
    Valloc,
    Pvalloc,
}

impl Callee {
    /// Each is at the index that it converts to.
    pub const ALL: [Callee; 8] = {
        use Callee::*;
        [Calloc, Realloc, Reallocarray, AlignedAlloc, PosixMemalign, Memalign, Valloc, Pvalloc]
    };

    pub fn name(self) -> &'static str {
        match self {
            Callee::Calloc => "calloc",
            Callee::Realloc => "realloc",
            Callee::Reallocarray => "reallocarray",
            Callee::AlignedAlloc => "aligned_alloc",
            Callee::PosixMemalign => "posix_memalign",
            Callee::Memalign => "memalign",
            Callee::Valloc => "valloc",
            Callee::Pvalloc => "pvalloc",
        }
    }
}
