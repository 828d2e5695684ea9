//! The one file that a request can have written.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use coretrace_findings::{sarif, save};
use serde_json::Value;

use super::path_policy::PathPolicy;

/// A report quotes the request, so it must not get a name that some program reads as instructions.
/// Such names, like `CMakeLists.txt`, are too many to list, so a report's name must say what it is.
fn is_named_as_report(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_data = name.ends_with(".json") || name.ends_with(".txt");
    name.ends_with(".sarif") || is_data && (name.contains("report") || name.contains("sarif"))
}

/// Checks that a request may write `path`, and returns it with its links resolved.
pub fn check(path: &Path, paths: &PathPolicy) -> Result<PathBuf> {
    let real = paths.inside(path).with_context(|| paths.outside(path))?;
    let below_root = real.strip_prefix(&paths.root)?;
    let is_hidden = below_root.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    ensure!(
        is_named_as_report(&real) && !is_hidden,
        "report_file must end in .sarif, or in .json or .txt with 'report' or 'sarif' in its \
         name, and be neither hidden nor in a hidden folder"
    );
    let is_report = |old: Vec<u8>| old.is_empty() || sarif::read(&old, &paths.root).is_ok();
    ensure!(
        !real.exists() || real.is_file() && fs::read(&real).is_ok_and(is_report),
        "report_file would replace {}, which is not SARIF; name another file",
        below_root.display()
    );
    Ok(real)
}

pub fn write(path: &Path, log: &Value, paths: &PathPolicy) -> Result<()> {
    Ok(save(&check(path, paths)?, format!("{log:#}\n").as_bytes())?)
}
