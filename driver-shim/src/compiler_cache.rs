//! Keeps ccache and sccache from reusing an object that another plugin or clang made.
//!
//! In front of the shim, a cache sees neither. What it does hash is the preprocessor's output, or in
//! ccache's depend mode the files that the dependency file lists, so the shim shows them there.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};

use crate::clang_flags::Meaning;
use crate::compile_flags::joined;
use crate::job::Job;

/// When it passes a command on uncached, ccache becomes the compiler, and so is not its parent.
pub fn is_parent() -> bool {
    let is_cache = |name: &str| name.starts_with("ccache") || name.starts_with("sccache");
    let program = fs::read_link(format!("/proc/{}/exe", parent_id())).unwrap_or_default();
    program.file_name().is_some_and(|name| is_cache(&name.to_string_lossy()))
}

/// Flags that make the result of `job` depend, in the cache's eyes, on each of `tools`.
pub fn reveal<'a>(job: &Job, tools: impl Iterator<Item = &'a PathBuf>) -> Vec<OsString> {
    let tools = tools.map(PathBuf::as_path);
    if !job.has(Meaning::Preprocess) {
        let entry = |tool| ["-Xclang".into(), joined("-fdepfile-entry=", tool)];
        return tools.flat_map(entry).collect();
    }
    let stamps: Vec<_> = tools.map(stamp).collect();
    let definition = format!("-D__CORETRACE_TOOLS__={}", stamps.join(","));
    // An include that is no regular file turns off direct mode, which would answer the next time
    // without running the shim. It is not enough to name the tools: `CT_CLANG` may choose others.
    [&definition, "-dD", "-include", "/dev/null"].map(OsString::from).into()
}

/// Size and time of change, which is how ccache itself tells compilers apart.
fn stamp(tool: &Path) -> String {
    let describe =
        |file: fs::Metadata| format!("{}_{}_{}", file.len(), file.mtime(), file.mtime_nsec());
    fs::metadata(tool).map(describe).unwrap_or_default()
}
