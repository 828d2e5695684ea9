//! Makes a report of any tools' runs, and holds it against the baseline.

use std::collections::BTreeSet;

use anyhow::Result;
use coretrace_findings::baseline::Baseline;
use coretrace_findings::{Report, ToolRun};

use crate::config::{BaselineUse, Config};

pub struct Gate<'a> {
    config: &'a Config,
    baseline: Option<Baseline>,
}

impl<'a> Gate<'a> {
    /// Reads the baseline. Do so before the long work, which a bad one would waste.
    pub fn new(config: &'a Config) -> Result<Gate<'a>> {
        Ok(Gate { config, baseline: config.baseline.as_ref().map(read_baseline).transpose()? })
    }

    pub fn rules_in_baseline(&self) -> BTreeSet<String> {
        self.baseline.iter().flat_map(Baseline::rules).map(str::to_owned).collect()
    }

    /// Makes the report and compares it with the baseline, or updates the baseline if that was
    /// asked for.
    pub fn judge(self, runs: Vec<ToolRun>) -> Result<Report> {
        let config = self.config;
        let mut report = Report::new(runs, config.folders.clone(), config.fail_on);
        match self.baseline.zip(config.baseline.as_ref()) {
            Some((baseline, usage)) if usage.update => baseline.update(&mut report, &usage.file)?,
            Some((baseline, _)) => baseline.compare(&mut report),
            None => {}
        }
        Ok(report)
    }
}

fn read_baseline(usage: &BaselineUse) -> Result<Baseline> {
    if usage.update { Baseline::read_or_empty(&usage.file) } else { Baseline::read(&usage.file) }
}
