//! Finds out whether a link's object files and archives hold C++.
//!
//! A match in a string or in an unused member does no harm: the library is linked only as needed.

use crate::clang_flags::Meaning;
use crate::job::Job;
use crate::linked_objects::Files;
use crate::{Environment, linked_objects};

/// Parts of the symbols of namespace `std`, `new` and `delete`, type information, and the support for
/// exceptions and static locals. C code has only `__cxa_atexit` and `__cxa_finalize`.
#[rustfmt::skip]
const CXX_NAMES: &[&str] = &[
    "_ZSt", "_ZNS", "_ZNKS", "_ZNRS", "_ZNOS", "_Znw", "_Zna", "_Zdl", "_Zda", "_ZTI", "_ZTV",
    "__gnu_cxx", "__gxx_personality", "__dynamic_cast", "__cxa_guard", "__cxa_pure_virtual",
    "__cxa_bad_", "__cxa_rethrow", "__cxa_demangle", "__cxa_thread_atexit\0",
];

/// False if the command has made its own arrangements for the C++ library.
pub fn need_cxx_library(job: &Job, environment: &Environment) -> bool {
    if !job.links_image() || job.has(Meaning::NoDefaultLibraries) || job.names_cxx_library() {
        return false;
    }
    // A shared library brings the C++ library along by itself.
    linked_objects::mention(CXX_NAMES, Files::Static, job, environment)
}
