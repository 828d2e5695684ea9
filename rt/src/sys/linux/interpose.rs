//! Who defines a symbol: the runtime, the program, a library, or a `--wrap` of the linker's.

use std::ffi::CStr;

use super::link_map::Originals;
use super::loader::is_import_stub;

/// The process's allocation functions, whoever provides them.
pub mod process_heap {
    pub use libc::{aligned_alloc, free, malloc, realloc};
}

/// The name of a symbol as a C string.
macro_rules! c_name {
    ($symbol:expr) => {
        const {
            match std::ffi::CStr::from_bytes_with_nul(concat!($symbol, "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => panic!("a symbol's name has a NUL inside"),
            }
        }
    };
}

/// Whether anything in the process defined `$symbol` when the runtime was loaded.
macro_rules! is_defined {
    ($symbol:expr) => {
        weak_address!($symbol) != 0
    };
}

/// The function that the process calls `$symbol`, as a pointer of type `$ty`, if there is one.
///
/// It is unsafe: `$ty` must be the function's signature.
macro_rules! optional_function {
    ($symbol:expr => $ty:ty) => {
        std::mem::transmute::<usize, Option<$ty>>(weak_address!($symbol))
    };
}

/// The address of a library's function, even if the library was loaded after the runtime and only for
/// the code at `$user`.
macro_rules! address_seen_from {
    ($user:expr, $symbol:expr) => {
        match weak_address!($symbol) {
            0 => $crate::sys::loader::symbol_seen_from($user, c_name!($symbol)),
            address => Some(address),
        }
    };
}

/// Whether the process resolves `$symbol` to the entry point in this copy of the runtime.
macro_rules! resolves_to_us {
    ($symbol:expr) => {
        weak_address!($symbol) == own_address!($symbol)
    };
}

/// Whether the link has a `--wrap` function for any of these symbols.
macro_rules! is_wrapped {
    ($($symbol:literal),*) => {
        $(is_defined!(concat!("__wrap_", $symbol)))||*
    };
}

/// The address that the process gives `$symbol`, whether or not the link had `--wrap` for it. lld then
/// binds even our own references to the wrapper, and the original is known only by the `__real_` name.
macro_rules! unwrapped_address {
    ($symbol:expr) => {
        match weak_address!(concat!("__real_", $symbol)) {
            // A program may also have a variable of that name, with no `--wrap`.
            original if original != 0 && !resolves_to_us!($symbol) => original,
            _ => weak_address!($symbol),
        }
    };
}

/// The address of the first of these symbols that the process does not resolve to our entry point.
macro_rules! foreign_definition {
    ($($symbol:expr),* $(,)?) => {
        [$((unwrapped_address!($symbol), own_address!($symbol))),*]
            .into_iter()
            .find_map($crate::sys::interpose::unless_ours)
    };
}

/// The address of the definition of `$symbol` that ours hides, looked up once.
macro_rules! next_definition {
    ($symbol:expr) => {{
        static NEXT: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        *NEXT.get_or_init(|| $crate::sys::loader::next_definition(c_name!($symbol)))
    }};
}

/// The resolved address, unless it is our own or a stub that may lead to our own.
pub fn unless_ours((resolved, own): (usize, usize)) -> Option<usize> {
    (resolved != own && !is_import_stub(resolved)).then_some(resolved)
}

/// The address of the C library's own function. A static link has no table in which to find it.
pub fn original(name: &CStr) -> Option<usize> {
    Originals::find().function(name, 0)
}
