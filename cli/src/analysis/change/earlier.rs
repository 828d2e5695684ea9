//! Tells the findings that a change introduced from those that were there before it.
//!
//! A removed line can cause a finding far from any changed one, so the same units are analyzed as
//! they were, and their findings serve as a baseline.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use coretrace_analyzer::input::path;
use coretrace_findings::baseline::Baseline;
use coretrace_findings::{Report, ToolRun};

use super::Change;
use super::snapshot::Snapshot;
use crate::analysis::Sources;

pub fn excuse_earlier_findings(
    report: &mut Report,
    change: &Change,
    sources: &Sources,
    analyze: impl FnOnce(&Sources) -> Result<Vec<ToolRun>>,
) -> Result<()> {
    if report.findings().all(|finding| finding.is_known()) {
        return Ok(());
    }
    let snapshot = Snapshot::new(change).context("cannot copy the files as they were")?;
    let mut earlier = Sources::default();
    for unit in &sources.units {
        earlier.units.extend(Some(snapshot.unit(unit)?).filter(|unit| unit.file.exists()));
    }
    for script in &sources.scripts {
        earlier.scripts.extend(Some(snapshot.copy_of(script)?).filter(|script| script.exists()));
    }
    let files = BTreeSet::from_iter(report.findings().map(|it| &*it.diagnostic.location.file));
    earlier.headers =
        files.into_iter().map(|file| snapshot.copy_of(file)).collect::<Result<_>>()?;

    let mut runs = analyze(&earlier)?;
    // An `#include` of an absolute path, as in a unity build, reads the file as it is now.
    let changed = BTreeSet::from_iter(change.files());
    let is_current = |file: &Path| changed.contains(&path::real(file));
    for run in &mut runs {
        if run.covered_files.iter().any(|file| is_current(file)) {
            run.findings.clear();
        }
        run.findings.retain(|finding| !is_current(&finding.diagnostic.location.file));
    }
    let (folders, fail_on) = (report.folders.clone(), report.fail_on);
    let before = Report::new(runs, folders, fail_on);
    if let Some(run) = report.runs.first_mut().filter(|_| !before.is_complete()) {
        let warning =
            "some files could not be analyzed as they were, so their findings count as new";
        run.warnings.push(warning.into());
    }
    Baseline::of_copy(before, snapshot.folder.path()).excuse(report);
    Ok(())
}
