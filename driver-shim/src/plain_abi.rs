//! Keeps the ABI of the libraries whose headers change it when they see AddressSanitizer.
//!
//! Checked code is told that AddressSanitizer is on, so that its annotations work. A few libraries
//! then add members to their classes, or poison memory that only their compiled part would unpoison,
//! and no longer fit a build of themselves that is not checked. Hiding the feature from all system
//! headers would be worse, as most use it to turn off tricks that would be reported. So each of these
//! libraries has wrapper headers, in `driver-shim/plain-abi`, that undo its own test for the feature.
//! The wrappers are not system headers, since what they include would then be one too.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use coretrace_abi::layout::PLUGINS_DIR;

use crate::Environment;
use crate::compile_flags::joined;
use crate::job::Job;

pub struct Library {
    /// The name of the folder that holds its wrappers.
    pub name: &'static str,
    /// The headers that are wrapped. Every version of the library has the first.
    pub headers: &'static [&'static str],
}

pub const LIBRARIES: &[Library] = &[
    Library { name: "abseil", headers: &["absl/base/config.h", "absl/base/attributes.h"] },
    Library {
        name: "grpc",
        headers: &["grpc/support/sync_posix.h", "grpc/impl/codegen/sync_posix.h"],
    },
    Library {
        name: "llvm",
        headers: &[
            "llvm/Support/Allocator.h",
            "llvm/Support/Recycler.h",
            "llvm/Support/ArrayRecycler.h",
        ],
    },
    Library { name: "protobuf", headers: &["google/protobuf/port_def.inc"] },
];

impl Library {
    /// The folder of the library's wrapper headers, relative to the prefix.
    pub fn folder(&self) -> PathBuf {
        [PLUGINS_DIR, "plain-abi", self.name].iter().collect()
    }
}

/// The libraries that `job` can include. A wrapper for any other would mislead `__has_include`.
pub(crate) fn within_reach(job: &Job, environment: &Environment) -> Vec<&'static Library> {
    let dirs = || job.include_dirs.iter().chain(&job.system_dirs).chain(&environment.include_dirs);
    let is_found = |library: &&Library| dirs().any(|dir| dir.join(library.headers[0]).is_file());
    LIBRARIES.iter().filter(is_found).collect()
}

/// Flags to put before the user's, which wrap every copy of these libraries. A copy that is itself
/// being built then also gets the plain ABI, so checked and unchecked parts fit in any mixture.
pub(crate) fn wrap_everywhere(libraries: &[&Library], prefix: &Path) -> Vec<OsString> {
    search_flags(&["-iquote", "-I"], libraries, prefix)
}

/// Flags that wrap only the copies in the compiler's own folders, wherever on a command they are put.
pub(crate) fn wrap_installed(libraries: &[&Library], prefix: &Path) -> Vec<OsString> {
    search_flags(&["-cxx-isystem"], libraries, prefix)
}

fn search_flags(flags: &[&str], libraries: &[&Library], prefix: &Path) -> Vec<OsString> {
    let folders = libraries.iter().map(|library| prefix.join(library.folder()));
    folders.flat_map(|folder| flags.iter().map(move |flag| joined(flag, &folder))).collect()
}
