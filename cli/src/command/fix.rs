//! `coretrace analyze --fix`.

use anyhow::Result;
use coretrace_analyzer::fixes::{self, Refusal};
use coretrace_findings::render::counted;
use coretrace_findings::{Report, Standing, printable};

use super::{analyze, delivery, streams};
use crate::config::Config;

/// Applies the report's fixes, and returns the report of the sources as they then are.
pub fn fix(report: Report, config: &Config) -> Result<Report> {
    let open = report.findings().filter(|finding| finding.standing != Some(Standing::Known));
    let (changes, refusals) = fixes::apply(open.map(|finding| &finding.diagnostic));
    warn("cannot fix", &refusals, config);
    for change in &changes {
        let file = config.folders.shown(&change.file);
        for (at, description) in change.fixes.iter().filter(|_| !config.is_quiet) {
            tell(&format!("{file}:{}:{}: fixed: {description}", at.line, at.column));
        }
    }
    let count = changes.iter().map(|change| change.fixes.len()).sum();
    if !config.is_quiet || count > 0 {
        tell(&format!(
            "Fixed {} in {}.",
            counted(count, "finding"),
            counted(changes.len(), "file")
        ));
    }
    if changes.is_empty() {
        return Ok(report);
    }
    let after = analyze::analyze(config)?;
    let is_new = |file: &Option<_>| report.failures().all(|earlier| earlier.file != *file);
    let Some(failure) = after.failures().find(|it| it.file.is_some() && is_new(&it.file)) else {
        return Ok(after);
    };
    let file = failure.file.as_deref().map(|file| config.folders.shown(file)).unwrap_or_default();
    delivery::warn(&[format!("with the fixes, {file} {}, so they are undone", failure.reason)]);
    failure.details.iter().for_each(|detail| tell(detail));
    let refusals = fixes::undo(changes);
    warn("cannot undo the fixes in", &refusals, config);
    if refusals.is_empty() { Ok(report) } else { analyze::analyze(config) }
}

fn warn(what: &str, refusals: &[Refusal], config: &Config) {
    for Refusal { file, reason } in refusals {
        delivery::warn(&[format!("{what} {}: {reason}", config.folders.shown(file))]);
    }
}

fn tell(line: &str) {
    streams::tell(&(printable(line) + "\n"));
}
