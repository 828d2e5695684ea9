//! Tells the findings that a change introduced from those that were there before it.
//!
//! A removed line can cause a finding far from any changed one, so the same units are analyzed as
//! they were, and their findings serve as a baseline.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use coretrace_findings::baseline::Baseline;
use coretrace_findings::{Report, ToolRun};

use super::Change;
use super::snapshot::Snapshot;
use crate::analysis::{Sources, includers};
use crate::config::Config;

pub fn excuse_earlier_findings(
    report: &mut Report,
    change: &Change,
    sources: &Sources,
    config: &Config,
    analyze: impl FnOnce(&Sources) -> Result<Vec<ToolRun>>,
) -> Result<()> {
    if report.findings().next().is_none() {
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

    // A unity build or a generated header can lead out of the copy, to a file as it is now.
    let changed = BTreeSet::from_iter(change.files().filter(|file| !file.is_symlink()));
    let strays = includers::find(&changed, &earlier.units, config)?.units;
    strays.iter().rev().for_each(|&index| _ = earlier.units.remove(index));
    earlier.context.clone_from(&sources.context);

    let before = Report::new(analyze(&earlier)?, report.folders.clone(), report.fail_on);
    let is_whole = strays.is_empty() && (before.is_complete() || !report.is_complete());
    if let Some(run) = report.runs.first_mut().filter(|_| !is_whole) {
        let warning =
            "some units could not be analyzed as they were, so their findings count as new";
        run.warnings.push(warning.into());
    }
    Baseline::of_copy(before, snapshot.folder.path()).excuse(report);
    report.runs.iter_mut().for_each(|run| run.findings.retain(|finding| !finding.is_known()));
    Ok(())
}
