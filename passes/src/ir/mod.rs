//! A small safe face on LLVM's C API and our bridge. All calls into LLVM are made here.
//!
//! Handles are copyable pointers into the module that clang lent to the running pass. Each handle
//! type stands for one LLVM class and is made only by a checked cast, which is what the C functions
//! require. The one rule left to callers is to drop the copies of a handle that they erase.

/// Calls into LLVM.
macro_rules! llvm {
    ($call:expr) => {{
        // SAFETY: the arguments are live handles of the classes that the function expects; see the
        // module's documentation.
        unsafe { $call }
    }};
}

/// Declares a handle for a subclass of `$parent`.
macro_rules! subclass {
    ($(#[$doc:meta])* $name:ident: $parent:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(super) $parent);

        impl std::ops::Deref for $name {
            type Target = $parent;

            fn deref(&self) -> &$parent {
                &self.0
            }
        }
    };
}

mod attributes;
mod bridge;
mod builder;
mod debug;
mod flow;
mod function;
mod global;
mod instruction;
mod module;
mod type_metadata;
mod types;
mod value;

pub use attributes::{Attributes, Place};
pub use builder::{Builder, Predicate};
pub use debug::{DebugMember, Declaration, Location};
pub use flow::Flow;
pub use function::{Block, Function};
pub use global::{Global, Linkage};
pub use instruction::{Call, Inst, Operation};
pub use module::Module;
pub use types::Type;
pub use value::{Opcode, Value};

use std::ffi::c_char;

/// Borrows a string that LLVM owns, for as long as the thing that it names keeps that name.
fn borrowed<N: Default + TryInto<usize>>(
    get: impl FnOnce(&mut N) -> *const c_char,
) -> &'static [u8] {
    let mut length = N::default();
    let text = get(&mut length);
    let length = length.try_into().unwrap_or(0);
    if length == 0 { &[] } else { llvm!(std::slice::from_raw_parts(text.cast(), length)) }
}

/// Walks one of LLVM's linked lists.
fn list<T>(
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(llvm!(next(item))))
}
