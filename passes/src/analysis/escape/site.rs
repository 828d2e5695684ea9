//! The calls that make a block.

use coretrace_abi::allocation::{Role, role};

use super::Context;
use super::summary::definition_called;
use crate::ir::{Call, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Malloc,
    New,
    /// The block is left where argument 0 points.
    PosixMemalign,
    Mmap,
    Sbrk,
}

#[derive(Clone, Copy)]
pub struct Site {
    pub call: Call,
    pub source: Source,
    /// The value or local that first holds the block.
    pub holder: Value,
    /// Whether the user wrote the call, in a function that is checked.
    pub is_by_user: bool,
}

pub fn source(call: Call, context: &Context) -> Option<Source> {
    if let Some(callee) = definition_called(call) {
        return context.summaries.get(&callee)?.fresh_result;
    }
    let name = call.callee().filter(|callee| !callee.is_defined())?.name();
    let fits_prototype = || context.library.recognize(*call).is_some();
    match name {
        _ if is_posix_memalign(call) => Some(Source::PosixMemalign),
        _ if !call.ty().is_flat_pointer() => None,
        // A program that chooses the address needs no pointer to find the pages again.
        "mmap" | "mmap64" => {
            (fits_prototype() && call.operand(0).is_null()).then_some(Source::Mmap)
        }
        "sbrk" => fits_prototype().then_some(Source::Sbrk),
        _ if role(name) != Some(Role::Allocates) => None,
        _ => Some(if name.starts_with("_Z") { Source::New } else { Source::Malloc }),
    }
}

pub fn is_posix_memalign(call: Call) -> bool {
    is_call_to(call, "posix_memalign", 3) && call.ty().integer_bits() == Some(32)
}

pub fn is_realloc(call: Call) -> bool {
    is_call_to(call, "realloc", 2)
        && call.ty().is_flat_pointer()
        && call.operand(1).ty().integer_bits().is_some()
}

pub fn is_delete(call: Call) -> bool {
    call.callee().is_some_and(|callee| {
        let name = callee.name();
        !callee.is_defined() && name.starts_with("_Z") && role(name) == Some(Role::Releases)
    })
}

/// Whether this calls a function of the C library whose first argument is a pointer.
fn is_call_to(call: Call, name: &str, arguments: u32) -> bool {
    call.callee().is_some_and(|callee| callee.name() == name && !callee.is_defined())
        && call.argument_count() == arguments
        && call.operand(0).ty().is_flat_pointer()
}
