//! Keeps ccache and sccache from reusing an object that another plugin or clang made.
//!
//! In front of the shim, a cache sees neither. What it does hash is the preprocessor's output, or in
//! ccache's depend mode the files that the dependency file lists, so the shim shows them there.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::parent_id;
use std::path::Path;

use crate::clang_flags::Meaning;
use crate::compile_flags::joined;
use crate::job::Job;

/// Where a prefix has the header that names the clang and the plugin in the preprocessor's output.
pub const HEADER: &str = "lib/coretrace/compiler-cache.h";

/// When it passes a command on uncached, ccache becomes the compiler, and so is not its parent.
pub(crate) fn is_parent() -> bool {
    let is_cache = |name: &str| name.starts_with("ccache") || name.starts_with("sccache");
    let program = fs::read_link(format!("/proc/{}/exe", parent_id())).unwrap_or_default();
    program.file_name().is_some_and(|name| is_cache(&name.to_string_lossy()))
}

/// Flags that make the result of `job` depend, in the cache's eyes, on the clang and the plugin.
pub(crate) fn reveal(
    job: &Job,
    prefix: &Path,
    clang: &Path,
    plugin: Option<&Path>,
) -> Vec<OsString> {
    let tools = [clang].into_iter().chain(plugin);
    if !job.has(Meaning::Preprocess) {
        let entry = |tool| ["-Xclang".into(), joined("-fdepfile-entry=", tool)];
        return tools.flat_map(entry).collect();
    }
    let mut flags = vec!["-dD".into(), "-include".into(), prefix.join(HEADER).into()];
    for (number, tool) in tools.enumerate() {
        let name = tool.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}"));
        flags.push(format!("-D__CORETRACE_TOOL_{number}__=\"{}\"", String::from_iter(name)).into());
        flags.push(format!("-D__CORETRACE_STAMP_{number}__={}", stamp(tool)).into());
    }
    flags
}

/// Size and time of change, which is how ccache itself tells compilers apart.
fn stamp(tool: &Path) -> String {
    let describe =
        |file: fs::Metadata| format!("{}_{}_{}", file.len(), file.mtime(), file.mtime_nsec());
    fs::metadata(tool).map(describe).unwrap_or_default()
}
