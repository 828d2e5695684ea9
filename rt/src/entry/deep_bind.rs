//! Keeps one `malloc` in the process when a library is loaded with `RTLD_DEEPBIND`.
//!
//! Such a library looks symbols up in its own dependencies first, so it would get the C library's
//! `free` for blocks that the C library's `strdup` got from us. Any code may load one, unseen, so the
//! C library's symbol table is pointed at our functions from the start. `dlsym` then finds those too.

use std::ffi::CStr;

use crate::base::log;
use crate::sys::loader;
use crate::sys::process::keeping_errno;

/// Takes the name of each function, with its NUL, and our address for it.
pub fn redirect(functions: &[(&'static str, usize)]) {
    let named = |&(name, own): &(&'static str, usize)| {
        (CStr::from_bytes_with_nul(name.as_bytes()).expect("one NUL"), own)
    };
    let functions: Vec<_> = functions.iter().map(named).collect();
    if let Err(error) = keeping_errno(|| loader::redirect_c_functions(&functions)) {
        log::debug(format_args!(
            "a library loaded with RTLD_DEEPBIND gets another malloc: {error}"
        ));
    }
}
