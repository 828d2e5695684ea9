//! Our own rules, as one tool of a report.

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use coretrace_analyzer::rules::Rule;
use coretrace_analyzer::{Models, driver};
use coretrace_findings::{Failure, Finding, ToolRun};

use super::{Job, Tool};
use crate::process;

/// The hidden subcommand by which this program analyzes one unit for itself.
pub const WORKER: &str = "analyze-unit";

pub struct Rules<'a> {
    pub analyzer: Analyzer<'a>,
    pub rules: &'a [&'static Rule],
}

impl Tool for Rules<'_> {
    fn runs_with_group(&self) -> bool {
        !self.rules.is_empty()
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        analyze(job, &self.analyzer, self.rules, Models::default())
    }
}

/// The options of the static analyzer, which both built-in static tools drive.
pub struct Analyzer<'a> {
    pub full_parse: bool,
    pub jobs: usize,
    pub cache_dir: Option<&'a Path>,
}

/// Runs some of the analyzer's rules on the job's units.
pub fn analyze(
    job: &Job,
    analyzer: &Analyzer,
    rules: &[&'static Rule],
    models: Models,
) -> Result<ToolRun> {
    let Job { units, tally, .. } = job;
    let program = env::current_exe().context("cannot find this program's own file")?;
    let options = driver::Options {
        rules: rules.to_vec(),
        models,
        headers: job.headers.clone(),
        full_parse: analyzer.full_parse,
        jobs: analyzer.jobs,
        cache_dir: analyzer.cache_dir.map(Path::to_owned),
        timeout: job.settings.timeout,
        scratch_root: process::scratch_root,
        worker: vec![program.into(), WORKER.into()],
    };
    tally.add(0, units.len());
    let analysis = driver::analyze(units, &options, &|_| tally.add(1, 0))?;

    let failure =
        |driver::Failure { file, reason, details }| Failure { file: Some(file), reason, details };
    Ok(ToolRun {
        version: Some(env!("CARGO_PKG_VERSION").to_owned()),
        rules: rules.iter().map(|rule| (&rule.info).into()).collect(),
        findings: analysis.diagnostics.into_iter().map(Finding::from).collect(),
        failures: analysis.failures.into_iter().map(failure).collect(),
        covered_files: analysis.covered_files,
        units: units.len(),
        cached_units: analyzer.cache_dir.map(|_| analysis.cache_hits),
        ..ToolRun::default()
    })
}
