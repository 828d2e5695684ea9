//! Whether the process's `malloc` and `operator new` are ours. A program that has its own keeps it,
//! be it in the executable, where it overrides ours, or in a library, where ours would hide it.

use std::ffi::CStr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use coretrace_abi::allocation::C_ALLOCATORS;
use coretrace_abi::with_c_allocators;

use super::deep_bind;
use crate::base::log;
use crate::lifecycle::startup;
use crate::sys::loader::{is_behind_c_library, is_import_stub, is_in_c_library};
use crate::tools::heap_hooks;

const UNKNOWN: u8 = 0;
const OURS: u8 = 1;
const THEIRS: u8 = 2;

/// Whether one family of allocation functions is ours, which its first call decides.
pub struct Ownership(AtomicU8);

impl Ownership {
    pub const fn undecided() -> Ownership {
        Ownership(AtomicU8::new(UNKNOWN))
    }

    /// The fast path of [`Ownership::is_ours`]. It makes no call, and so is false until that has run.
    #[inline(always)]
    pub fn is_known_ours(&self) -> bool {
        self.0.load(Acquire) == OURS
    }

    /// Whether the family is ours. It also makes sure that the heap is mapped.
    /// `name` is what a message calls the family.
    #[inline(always)]
    pub fn is_ours(&self, decide: fn() -> bool, name: &str) -> bool {
        // Acquire pairs with the release below, and so publishes the mappings.
        let known = self.0.load(Acquire);
        known == OURS || known == UNKNOWN && self.decide_once(decide, name)
    }

    #[cold]
    fn decide_once(&self, decide: fn() -> bool, name: &str) -> bool {
        startup::ensure_memory();
        let is_ours = decide();
        self.0.store(if is_ours { OURS } else { THEIRS }, Release);
        if !is_ours {
            log::debug(format_args!("the program has its own {name}, which stays in use"));
        }
        is_ours
    }
}

static MALLOC: Ownership = Ownership::undecided();

/// Whether the process's `malloc` is ours. It also makes sure that the heap is mapped.
#[inline(always)]
pub fn owns_malloc() -> bool {
    MALLOC.is_ours(take_over, "malloc")
}

#[inline(always)]
pub fn is_known_to_own_malloc() -> bool {
    MALLOC.is_known_ours()
}

/// Who serves the process's `malloc`.
pub enum Provider {
    Runtime,
    /// The program was linked without CoreTrace, so the C library comes before the shared runtime.
    CLibrary,
    /// Another allocator, with the address of one of its functions.
    Other(usize),
}

macro_rules! own_functions {
    ($($symbol:literal),*) => {
        [$((c_name!($symbol), own_address!($symbol))),*]
    };
}

/// The name and address of each of our own C allocation functions.
pub fn allocation_functions() -> [(&'static CStr, usize); C_ALLOCATORS.len() + 2] {
    with_c_allocators!(own_functions, "free", "malloc_usable_size")
}

pub fn provider() -> Provider {
    let (resolved, own) = (unwrapped_address!("malloc"), own_address!("malloc"));
    // An executable's import stub, as in Python, does not show where it leads; the order does.
    if resolved != own && is_behind_c_library(own) {
        let is_c_librarys = is_in_c_library(resolved) || is_import_stub(resolved);
        return if is_c_librarys { Provider::CLibrary } else { Provider::Other(resolved) };
    }
    foreign_definition!("malloc", "calloc", "realloc", "free")
        .or_else(|| next_definition!("malloc").filter(|&next| !is_in_c_library(next)))
        .map_or(Provider::Runtime, Provider::Other)
}

/// Decides whether we serve the process's `malloc`, and if so sees that every library gets it.
fn take_over() -> bool {
    let is_ours = matches!(provider(), Provider::Runtime);
    if is_ours {
        heap_hooks::find_named();
        deep_bind::redirect(&allocation_functions());
    }
    is_ours
}
