//! Where things are under an installed prefix. Every path is relative, so a prefix can be moved.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::stand_in::StandIn;
use crate::target::Target;

pub const SUPPORTED_LLVM: RangeInclusive<u32> = 16..=23;

pub const MODEL_DIR: &str = "share/coretrace/models";
/// The models of resources, buffers and escapes, in that order, relative to [`MODEL_DIR`].
pub const MODELS: [&str; 3] =
    ["resource-lifetime/generic.txt", "buffer-overflow/generic.txt", "stack-escape/generic.txt"];
/// Headers that an analysis takes if the compiler has none of the name.
pub const FALLBACK_INCLUDE_DIR: &str = "share/coretrace/include";
pub const BIN_DIR: &str = "bin";
pub const LIB_DIR: &str = "lib";
pub const INCLUDE_DIR: &str = "include";
pub const HEADER: &str = "include/coretrace.h";

/// Holds one `llvm-N` folder for each plugin.
pub const PLUGINS_DIR: &str = "lib/coretrace";

/// A plugin for every LLVM, which loads the real one from the folder beside it.
pub const PLUGIN_CHOOSER: &str = "lib/coretrace/libcoretrace.so";

// These three are in `LIB_DIR`.
pub const RUNTIME_ARCHIVE: &str = "libcoretrace_rt.a";
pub const RUNTIME_SHARED: &str = "libcoretrace_rt.so";
/// A linker dynamic list of the symbols that an executable must export to its libraries.
pub const RUNTIME_EXPORTS: &str = "libcoretrace_rt.exports";

pub fn plugin(llvm_major: u32) -> PathBuf {
    format!("{PLUGINS_DIR}/llvm-{llvm_major}/libcoretrace.so").into()
}

/// The folder, relative to [`LIB_DIR`], that is laid out like it for another platform's runtime.
pub fn cross_dir(target: &Target) -> PathBuf {
    format!("coretrace/{}", target.triple).into()
}

/// The folder, relative to [`LIB_DIR`], of the shared runtime that stands in for a sanitizer. All the
/// shared runtimes have one name, so the loader takes only the first into a process.
pub fn stand_in_dir(sanitizer: StandIn) -> PathBuf {
    format!("coretrace/{}", sanitizer.name()).into()
}
