//! Keeps one `malloc` in the process when a library is loaded with `RTLD_DEEPBIND`.
//!
//! Such a library looks symbols up in its own dependencies first, so it would get the C library's
//! `free` for blocks that the C library's `strdup` got from us. Any code may load one, unseen, so the
//! C library's symbol table is pointed at our functions from the start. `dlsym` then finds those too.

use std::ffi::CStr;

use crate::base::log;
use crate::sys::errno::keeping_errno;
use crate::sys::redirect::{self, Library, Name};

/// Takes the name of each function, and our address for it.
pub fn redirect(functions: &[(&CStr, usize)]) {
    let edit = |libraries: &[Library]| {
        for &(name, ours) in functions {
            let name = Name::new(name.to_bytes());
            // SAFETY: our function of a name has the signature of the library's.
            libraries.iter().for_each(|library| unsafe { library.redirect(name, |_| Some(ours)) });
        }
    };
    if let Err(error) = keeping_errno(|| redirect::edit_symbols(edit)) {
        log::debug(format_args!(
            "a library loaded with RTLD_DEEPBIND gets another malloc: {error}"
        ));
    }
}
