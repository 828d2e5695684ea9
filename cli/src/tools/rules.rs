//! Our own rules, as one tool of a report.

use std::env;

use anyhow::{Context, Result};
use coretrace_analyzer::rules::Rule;
use coretrace_analyzer::{Models, TOOL, driver};
use coretrace_findings::{Failure, Finding, ToolRun};

use super::{Job, Tool};
use crate::config::Config;
use crate::process;

/// The hidden subcommand by which this program analyzes one unit for itself.
pub const WORKER: &str = "analyze-unit";

pub struct Rules;

impl Tool for Rules {
    fn name(&self) -> &str {
        TOOL
    }

    fn is_built_in(&self) -> bool {
        true
    }

    fn is_idle(&self, config: &Config) -> bool {
        config.rules.is_empty()
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        analyze(job, &job.config.rules, Models::default())
    }
}

/// Runs some of the analyzer's rules on the job's units.
pub fn analyze(job: &Job, rules: &[&'static Rule], models: Models) -> Result<ToolRun> {
    let Job { config, units, tally, .. } = job;
    let program = env::current_exe().context("cannot find this program's own file")?;
    let options = driver::Options {
        rules: rules.to_vec(),
        models,
        headers: job.headers.clone(),
        full_parse: config.full_parse,
        jobs: config.jobs,
        cache_dir: config.cache_dir.clone(),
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
        cached_units: config.cache_dir.as_ref().map(|_| analysis.cache_hits),
        ..ToolRun::default()
    })
}
