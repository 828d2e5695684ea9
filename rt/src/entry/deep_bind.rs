//! Keeps one `malloc` in the process when a library is loaded with `RTLD_DEEPBIND`.
//!
//! Such a library looks symbols up in its own dependencies first, so it would get the C library's
//! `free` for blocks that the C library's `strdup` got from us. Any code may load one, unseen, so the
//! C library's symbol table is pointed at our functions from the start. `dlsym` then finds those too.

use std::ffi::CStr;

use crate::base::log;
use crate::sys::errno::keeping_errno;
use crate::sys::loader;

/// Takes the name of each function, and our address for it.
pub fn redirect(functions: &[(&CStr, usize)]) {
    if let Err(error) = keeping_errno(|| loader::redirect_c_functions(functions)) {
        log::debug(format_args!(
            "a library loaded with RTLD_DEEPBIND gets another malloc: {error}"
        ));
    }
}
