//! The one file that a request can have written.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use coretrace_findings::{sarif, save};
use serde_json::Value;

use super::reach::Reach;

/// A report quotes the request, so it must not get a name that some program runs, like `Makefile`.
const EXTENSIONS: [&str; 3] = ["sarif", "json", "txt"];

/// Returns where `path` leads.
pub fn check(path: &Path, reach: &Reach) -> Result<PathBuf> {
    let real = reach.inside(path).with_context(|| reach.outside(path))?;
    let below_root = real.strip_prefix(&reach.root)?;
    let is_hidden = below_root.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_plain = real.extension().is_some_and(|given| EXTENSIONS.iter().any(|it| given == *it));
    ensure!(
        is_plain && !is_hidden,
        "report_file must end in .{}, and be neither hidden nor in a hidden folder",
        EXTENSIONS.join(" or .")
    );
    let is_report = |old: Vec<u8>| old.is_empty() || sarif::read(&old, &reach.root).is_ok();
    ensure!(
        !real.exists() || real.is_file() && fs::read(&real).is_ok_and(is_report),
        "report_file would replace {}, which is not SARIF; name another file",
        below_root.display()
    );
    Ok(real)
}

pub fn write(path: &Path, log: &Value, reach: &Reach) -> Result<()> {
    Ok(save(&check(path, reach)?, format!("{log:#}\n").as_bytes())?)
}
