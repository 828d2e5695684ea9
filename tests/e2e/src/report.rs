//! Recognizes the runtime's reports in a program's output.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::run::Outcome;

/// The status of a program that a report has ended.
pub const ABORTED: i32 = 134;

/// Each report, from its title on.
pub fn split(stderr: &str) -> Vec<&str> {
    stderr.split("==ct== [ERROR] ct: ").skip(1).collect()
}

/// Each warning of an access that is only suspected, from its title on.
pub fn split_warnings(stderr: &str) -> Vec<&str> {
    let warnings = stderr.split("==ct== [WARN] ct: ").skip(1);
    warnings.filter(|it| it.lines().nth(1).is_some_and(|l| l.starts_with("  access="))).collect()
}

/// Whether a report's title starts with `title`, and its access is at `place`, a `FILE:LINE`.
pub fn is(report: &str, title: &str, place: &str) -> bool {
    report.starts_with(title) && report.contains(&format!("\n  access={place}:"))
}

/// The `FILE:LINE` and the mark, such as `lost`, of each block or group in leak reports.
pub fn leaks(stderr: &str) -> BTreeSet<(String, &str)> {
    let entries = stderr.lines().filter(|line| line.contains("] ct: leak "));
    let sites = entries.filter_map(|line| line.split_once(" alloc_site=")?.1.split_once(" ("));
    let line_of = |site: &str| site.rsplit_once(':').map_or(site, |parts| parts.0).to_owned();
    sites.map(|(site, mark)| (line_of(site), mark.trim_end_matches(')'))).collect()
}

pub fn ensure_clean_twin(twin: &Outcome) -> Result<()> {
    let Outcome { status, stderr, .. } = twin;
    ensure!(*status == 0 && stderr.is_empty(), "the innocent twin gave status {status}:\n{stderr}");
    Ok(())
}
