//! The part of libclang's C API that lowering needs, behind safe types.
//!
//! A translation unit is never freed, so its cursors, types and files stay valid and need no
//! lifetimes. They hold raw pointers, which keeps them on the thread that loaded the library.
#![allow(unsafe_code)]

/// Defines methods that pass `self.0`, and nothing else, to a libclang function.
macro_rules! getters {
    ($($(#[$doc:meta])* $name:ident -> $result:ty = $function:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> $result {
            // SAFETY: the handle came from libclang, and what it points to is never freed.
            super::FromRaw::from_raw(unsafe { $function(self.0) })
        }
    )*};
}

mod cursor;
mod diagnostics;
mod exports;
mod parse;
mod source;
mod types;

use std::ffi::{CStr, c_int, c_uint};

use clang_sys::{CXString, clang_disposeString, clang_getCString};

pub use cursor::Cursor;
pub use diagnostics::Warning;
pub use parse::{parse, precompile};
pub use source::{File, Position, Token};
pub use types::Type;

trait FromRaw<Raw> {
    fn from_raw(raw: Raw) -> Self;
}

impl<Raw> FromRaw<Raw> for Raw {
    fn from_raw(raw: Raw) -> Raw {
        raw
    }
}

impl FromRaw<c_uint> for bool {
    fn from_raw(raw: c_uint) -> bool {
        raw != 0
    }
}

impl FromRaw<c_int> for bool {
    fn from_raw(raw: c_int) -> bool {
        raw > 0
    }
}

impl FromRaw<CXString> for String {
    fn from_raw(raw: CXString) -> String {
        // SAFETY: libclang just returned the string; it is read, then disposed of once.
        unsafe {
            let bytes = clang_getCString(raw);
            let text = (!bytes.is_null()).then(|| CStr::from_ptr(bytes).to_string_lossy().into());
            clang_disposeString(raw);
            text.unwrap_or_default()
        }
    }
}
